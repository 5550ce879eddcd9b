"""A few distinct findings: take the strongest fault, set its rows aside, and look again."""

from dataclasses import dataclass, field

import numpy as np

from trustkit.auditing.detection import Detector, Piece
from trustkit.auditing.outlining import rule_cost
from trustkit.auditing.space import HOLE_SHARE
from trustkit.auditing.strength import CHANCE, TOTAL, VARIANCE, is_tolerable, recentred, slope
from trustkit.measures.tolerance import Tolerance
from trustkit.regions.rules import Range, Without, columns_of
from trustkit.support.progress import progress

_STEPS_PER_FINDING = 3


@dataclass
class Finding:
    """Pieces of one fault that overlap, each significant by itself."""

    rows: np.ndarray  # a mask
    pieces: list[Piece] = field(default_factory=list)

    @property
    def aspect(self) -> int:
        return self.pieces[0].aspect

    @property
    def pvalue(self) -> float:
        return min(piece.pvalue for piece in self.pieces)

    @property
    def score(self) -> float:
        return sum(piece.score for piece in self.pieces)

    @property
    def columns(self) -> list[int]:
        return sorted({j for piece in self.pieces for j in columns_of(piece.rule)})


class Search:
    """After `run`: the `findings`, strongest first, and the `steps` that made them, in order."""

    def __init__(self, detector: Detector, tolerance: Tolerance) -> None:
        self._detector, self._tolerance, self._space = detector, tolerance, detector.space
        self.findings: list[Finding] = []
        self.steps: list[tuple[Piece, Finding]] = []
        self.overall_pvalue = 1.0
        self.is_complete = False
        self.unclaimed = np.ones(len(self._space), dtype=bool)  # in no finding
        self._free = self.unclaimed.copy()  # nor in a fault that is too small to matter

    def run(self, max_findings: int) -> None:
        for certainty in self._refuted_certainties()[:max_findings]:
            self.overall_pvalue = 0
            self._take(certainty)
        for step in progress(range(_STEPS_PER_FINDING * max_findings), "Outlining findings"):
            piece, pvalue = self._detector.strongest(self._free, self._detector.tallies)
            if step == 0:
                self.overall_pvalue = min(self.overall_pvalue, pvalue)
            self.is_complete = piece is None
            if piece is None or len(self.findings) >= max_findings:
                break
            self._take(self._look_inside(piece))
        self.findings.sort(key=lambda finding: (finding.pvalue, -finding.score))

    def _refuted_certainties(self) -> list[Piece]:
        """Rows whose chance was exactly 0 or 1, if any of them turned out otherwise."""
        pieces = []
        for j, aspect in enumerate(self._detector.aspects):
            tally, column = self._detector.tallies[:, j].T, (self._space.n_features + j,)
            ends = {1: Range(column, -np.inf, 0), -1: Range(column, np.nextafter(1, 0), np.inf)}
            for sign, certain in ends.items() if aspect.family == "event" else []:
                if tally[TOTAL, tally[CHANCE] == (sign < 0)].any():
                    pieces.append(Piece((certain,), j, sign, np.inf, 0))
        return pieces

    def _look_inside(self, piece: Piece) -> Piece:
        """A wide fault can hide a sound hole, or a different fault, which then comes first."""
        detector, inside = self._detector, self._rows(piece)
        tallies = detector.tallies.copy()
        tallies[inside] = recentred(tallies[inside], detector.aspects)
        inner, _ = detector.strongest(inside, tallies)
        if inner is None or not inner.rule:
            return piece
        part = inside & self._space.rows_of(inner.rule)
        ratio = self._slope(part, piece.aspect) / self._slope(inside, piece.aspect)
        is_same_aspect = inner.aspect == piece.aspect
        if not is_same_aspect or not 0 < ratio < 2 or self._is_harmless(piece, inside):
            for rule in (inner.rule, piece.rule + inner.rule):
                rows = self._free & self._space.rows_of(rule)
                own = detector.judge(rule, inner.aspect, inner.sign, self._free, piece.pvalue)
                if own.pvalue <= detector.alpha and part.sum() >= 0.9 * rows.sum():
                    return own
        if is_same_aspect and ratio < 1 / 3:
            cost = rule_cost(inner.rule, 1) + np.log(1 / HOLE_SHARE)
            rule = (*piece.rule, Without(tuple(columns_of(inner.rule)), inner.rule, cost=cost))
            holed = detector.judge(rule, piece.aspect, piece.sign, self._free, piece.pvalue)
            if holed.pvalue <= detector.alpha and holed.score > piece.score:
                return holed
        return piece

    def _take(self, piece: Piece) -> None:
        rows = self._rows(piece)
        self._free &= ~rows
        if not rows.any() or self._is_harmless(piece, rows):
            return
        reach = self._space.rows_of(piece.rule)
        finding = next((f for f in self.findings if self._continues(f, piece, rows, reach)), None)
        if finding is None:
            self.findings.append(finding := Finding(np.zeros_like(rows)))
        finding.rows |= reach & self.unclaimed
        finding.pieces.append(piece)
        self.unclaimed &= ~reach
        self.steps.append((piece, finding))

    def _continues(
        self, finding: Finding, piece: Piece, rows: np.ndarray, reach: np.ndarray
    ) -> bool:
        return (
            finding.aspect == piece.aspect
            and np.isfinite(finding.score + piece.score)
            and finding.columns == columns_of(piece.rule)
            and (finding.rows & reach).any()
            and 1 / 2
            < self._slope(rows, piece.aspect) / self._slope(finding.rows, piece.aspect)
            < 2
        )

    def _is_harmless(self, piece: Piece, rows: np.ndarray) -> bool:
        """Whether bounds that allow for the search put the fault within tolerance."""
        detector = self._detector
        price = rule_cost(piece.rule, len(detector.aspects)) - np.log(detector.alpha)
        reach = np.sqrt(2 * price * detector.inflation[piece.aspect])
        tally = detector.tallies[rows, piece.aspect].sum(axis=0)
        family = detector.aspects[piece.aspect].family
        return bool(tally[VARIANCE] > 0 and is_tolerable(family, tally, self._tolerance, reach))

    def _rows(self, piece: Piece) -> np.ndarray:
        return self._free & self._space.rows_of(piece.rule)

    def _slope(self, rows: np.ndarray, aspect: int) -> float:
        return slope(self._detector.tallies[rows, aspect].sum(axis=0)) or 1e-300
