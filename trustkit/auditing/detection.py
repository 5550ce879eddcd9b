"""The strongest fault among some rows, with a p-value that accounts for the search."""

from dataclasses import dataclass

import numpy as np

from trustkit.auditing.candidates import make_views
from trustkit.auditing.fitting import Fault
from trustkit.auditing.outlining import Outliner
from trustkit.auditing.scanning import Scanner, Seed, Simulator
from trustkit.auditing.space import SearchSpace
from trustkit.auditing.strength import TOTAL, VARIANCE, row_tallies
from trustkit.kernels.bootstrap import ClusterBootstrap, design_effect
from trustkit.measures.evidence import Evidence
from trustkit.measures.null import simulated_pvalue
from trustkit.regions.rules import Rule, columns_of
from trustkit.rows.checked import Rows

_SCAN_SHARE = 0.9  # of alpha, for the fixed candidates; the outlines get the rest
_NEARLY = 0.75


@dataclass(frozen=True)
class Piece:
    rule: Rule
    aspect: int
    sign: int
    score: float
    pvalue: float


class Detector:
    """Fixed candidates meet their simulated maximum, and outlines meet the union bound."""

    def __init__(
        self,
        rows: Rows,
        evidence: Evidence,
        n_resamples: int,
        alpha: float,
        rng: np.random.Generator,
    ) -> None:
        self.space, self.alpha = SearchSpace(rows), alpha
        self.aspects, self.tallies = rows.prediction.aspects, row_tallies(evidence)
        self._is_clustered = rows.clusters is not None
        self.inflation = np.ones(len(self.aspects))
        self.scanner = Scanner(make_views(self.space, rows, rng), len(rows), self.aspects)
        if rows.clusters is not None:
            self.inflation = design_effect(
                rows.clusters, self.tallies[:, :, TOTAL], self.tallies[:, :, VARIANCE]
            )
            self.scanner.allow_for(rows.clusters, self.inflation, rng)
        simulate = _simulator(rows, self.tallies, n_resamples, rng)
        self.null = self.scanner.null_maxima(self.tallies, simulate, n_resamples)

    def scan_pvalue(self, score: np.ndarray | float) -> np.ndarray:
        share = 1 if self._is_clustered else _SCAN_SHARE
        return np.minimum(simulated_pvalue(score, self.null) / share, 1)

    def strongest(self, free: np.ndarray, tallies: np.ndarray) -> tuple[Piece | None, float]:
        """The best significant piece among the `free` rows, and the least p-value seen there."""
        rows = np.flatnonzero(free)
        seeds = self.scanner.seeds(rows, tallies[rows]) if len(rows) else []
        if not seeds:
            return None, 1.0
        piece, pvalue = self._outline(seeds, free, tallies, list(self.space.cuts))
        features = [j for j in self.space.cuts if j < self.space.n_features]
        if piece is not None and not set(columns_of(piece.rule)) <= set(features):
            # A place in the user's own columns says more, so it may fit a little worse.
            own = [seed for seed in seeds if set(columns_of(seed.rule)) <= set(features)]
            plain = self._outline(own, free, tallies, features)[0] if own else None
            if plain is not None and plain.score >= _NEARLY * piece.score:
                return plain, pvalue
        return piece, pvalue

    def _outline(
        self, seeds: list[Seed], free: np.ndarray, tallies: np.ndarray, columns: list[int]
    ) -> tuple[Piece | None, float]:
        seed = seeds[0]
        found_at = float(self.scan_pvalue(seed.score))
        coarse = Piece(seed.rule, seed.aspect, seed.sign, seed.score, found_at)
        outliner = self._outliner(seed.aspect, seed.sign, free, tallies, columns)
        alike = [s.rule for s in seeds if (s.aspect, s.sign) == (seed.aspect, seed.sign)]
        rule = outliner.outline(alike, found_at)
        fine = self._piece(rule, seed.aspect, seed.sign, outliner.score(rule), found_at)
        significant = (piece for piece in (fine, coarse) if piece.pvalue <= self.alpha)
        return next(significant, None), min(fine.pvalue, found_at)

    def judge(self, rule: Rule, aspect: int, sign: int, free: np.ndarray, found_at: float) -> Piece:
        """A given rule as a piece. `found_at` is the p-value of the search that led to it."""
        score = self._outliner(aspect, sign, free, self.tallies, []).score(rule)
        return self._piece(rule, aspect, sign, score, found_at)

    def _outliner(
        self, aspect: int, sign: int, free: np.ndarray, tallies: np.ndarray, columns: list[int]
    ) -> Outliner:
        fault = Fault(self.aspects[aspect].family, sign, self.inflation[aspect])
        return Outliner(self.space, fault, free, tallies[:, aspect].T, len(self.aspects), columns)

    def _piece(self, rule: Rule, aspect: int, sign: int, score: float, found_at: float) -> Piece:
        pvalue = min(float(np.exp(-max(score, 0))) / (1 - _SCAN_SHARE), 1)
        if self._is_clustered:  # the union bound needs independent rows, so only the scan counts
            pvalue = found_at if score > 0 else 1
        return Piece(rule, aspect, sign, score, pvalue)


def _simulator(
    rows: Rows, tallies: np.ndarray, n_resamples: int, rng: np.random.Generator
) -> Simulator:
    if rows.clusters is None:
        judge = rows.prediction.split()[1]
        return lambda some, batch: judge[some].simulate_residuals(batch.stop - batch.start, rng)
    clusters, residuals, variance = rows.clusters, tallies[:, :, TOTAL], tallies[:, :, VARIANCE]
    weights, factors = ClusterBootstrap(clusters, n_resamples, rng).weights(residuals, variance)
    observed = (residuals - residuals.mean(axis=0)).astype(np.float32)[:, :, None]
    return lambda some, batch: (
        weights[clusters[some], None, batch] * factors[:, batch] * observed[some]
    )
