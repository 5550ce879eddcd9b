"""Grow the smooth part of a correction, for as long as the marginal likelihood clearly rises."""

from dataclasses import dataclass
from math import comb

import numpy as np

from trustkit.recalibration.learning.cells import Cells
from trustkit.recalibration.learning.knobs import K
from trustkit.recalibration.learning.objective import Objective
from trustkit.recalibration.learning.posterior import Posterior
from trustkit.recalibration.learning.proposals import Proposal, Proposer
from trustkit.recalibration.learning.terms import Term

MAX_STEPS = 40


class SmoothSearch:
    """`outputs` are those of the present fit, for all rows."""

    def __init__(self, objective: Objective, chosen: list[int]) -> None:
        self.objective, self._proposer = objective, Proposer(objective.cells)
        self.outputs = np.zeros((len(objective), objective.cells.n_outputs))
        self.posteriors = {output: Posterior(objective, output) for output in chosen}

    def grow(self, columns: dict[int, list[int]], *, with_pairs: bool) -> bool:
        """Add terms over each output's `columns`. Returns whether anything has changed."""
        posteriors = [self.posteriors[output] for output in columns]
        tried: set = set()
        before = [list(p.terms) for p in posteriors]
        for _ in range(K["passes"] if with_pairs else 5):
            changed = []
            for posterior in posteriors:
                new = self._new_terms(posterior, columns[posterior.output], with_pairs)
                new = [t for t in new if (posterior.output, t.columns, t.width) not in tried]
                tried |= {(posterior.output, t.columns, t.width) for t in new if t.columns}
                if new:
                    posterior.terms += new
                    self._climb([posterior], 1 if with_pairs else MAX_STEPS, with_pairs)
                    changed += [t for t in new if t in posterior.terms]
            if not changed:
                break
            if not with_pairs:
                self._climb(posteriors, MAX_STEPS, False)
        if before == [p.terms for p in posteriors]:
            return False
        self._climb(posteriors, 1 if with_pairs else MAX_STEPS, True)
        return True

    def by_fold(self, chosen: list[int]) -> np.ndarray:
        """(fold, row, output): `outputs`, with the chosen ones fitted again without each fold."""
        posteriors = [self.posteriors[o] for o in chosen if self.posteriors[o].terms]
        by_fold = np.repeat(self.outputs[None], self.objective.n_folds, axis=0)
        for fold, outputs in enumerate(by_fold):
            fits = [posterior.without_fold(fold) for posterior in posteriors]
            for fit in 2 * fits:
                fit.step(outputs)
        return by_fold

    def _climb(self, posteriors: list[Posterior], n_renewals: int, prune: bool) -> None:
        for _ in range(n_renewals):
            gains = []
            for posterior in posteriors:
                posterior.renew(self.outputs, prune=prune)
                gains.append(posterior.step(self.outputs))
            if max(gains) < 0.5:
                break
            for _ in range(K.get("cheap", 2) * prune):
                if max(posterior.step(self.outputs) for posterior in posteriors) < 1:
                    break

    def _new_terms(self, posterior: Posterior, columns: list[int], with_pairs: bool) -> list[Term]:
        pull, present = posterior.pull(self.outputs, renew=True), posterior.terms
        parts = {t.part for t in present if not t.columns}
        n_known = sum(len(p.terms) for p in self.posteriors.values())
        lines = [p for p in self._proposer.lines(pull, posterior.line) if p.term.part not in parts]
        new = _worth_their_price(lines, K["line"] / (1 + n_known))
        if new and not with_pairs:
            return new
        n_outputs = len(self.posteriors)
        everyone = [t for p in self.posteriors.values() for t in p.terms]
        singles = self._proposer.singles(pull, columns)
        n_singles = sum(len(t.columns) == 1 for t in everyone) + sum(p.gain > 10 for p in singles)
        price = (
            K["base"]
            + np.log(max(len(columns), 1) * n_outputs)
            - K.get("fdr", 1.5) * np.log1p(n_singles)
        )
        new += _worth_their_price(singles, max(price, 0.5))
        if with_pairs and len(columns) > 1:
            gains = {p.term.columns[0]: p.gain for p in singles}
            used = {c for t in present for c in t.columns}
            suspects = sorted(gains, key=lambda c: -gains[c] - 5 * (c in used))
            n_pairs = sum(len(t.columns) == 2 for t in everyone)
            price = K["pairbase"] + np.log(comb(len(columns), 2) * n_outputs / (1 + n_pairs))
            pairs = [
                Proposal(gain - sum(max(gains[c] - 3, 0) for c in term.columns), term)
                for gain, term in self._proposer.pairs(pull, suspects)
            ]
            pairs = sorted(pairs, key=lambda p: -p.gain)[: K["npairs"]]
            new += _worth_their_price(pairs, price)
        if new and 0 not in parts | {t.part for t in new if not t.columns}:
            new.append(Term((), [], 0.1, np.zeros(1), 0.1))
        return new


def _worth_their_price(proposals: list[Proposal], price: float) -> list[Term]:
    terms = [term for gain, term in proposals if gain > price and len(term.coefficients)]
    for term in terms:
        term.price = price * (K["prune"] if term.columns else 1)
    return terms


@dataclass(frozen=True)
class Tables:
    """Fitted smooth terms: the coefficients of each output's line, and values by bin."""

    lines: np.ndarray
    tables: dict[tuple[int, ...], np.ndarray]
    """By (output, column) or (output, column, column)."""

    @classmethod
    def of(cls, search: SmoothSearch) -> "Tables":
        cells = search.objective.cells
        lines, tables = np.zeros((cells.n_outputs, cells.line(0).shape[1])), {}
        for output, posterior in search.posteriors.items():
            for term in posterior.terms:
                if term.columns:
                    key = (output, *term.columns)
                    tables[key] = tables.get(key, 0) + term.table(term.coefficients)
                else:
                    lines[output, term.part] = term.coefficients[0]
        return cls(lines, tables)

    def __call__(self, cells: Cells) -> np.ndarray:
        outputs = np.zeros((len(cells), len(self.lines)))
        for output in np.flatnonzero(self.lines.any(axis=1)):
            outputs[:, output] = cells.line(output) @ self.lines[output]
        for (output, *columns), table in self.tables.items():
            outputs[:, output] += table[cells.bins(tuple(columns))]
        return outputs
