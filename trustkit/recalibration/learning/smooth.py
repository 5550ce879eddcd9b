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
        self._climb(posteriors, 1 if with_pairs else MAX_STEPS, True)
        return before != [p.terms for p in posteriors]

    def by_fold(self, chosen: list[int]) -> tuple[np.ndarray, "Tables"]:
        """(fold, row, output), with the chosen outputs tuned, pruned and fitted without each fold.

        The tables hold the mean of those fits.
        """
        posteriors = [self.posteriors[o] for o in chosen if self.posteriors[o].terms]
        n_folds, everyone = self.objective.n_folds, []
        by_fold = np.repeat(self.outputs[None], n_folds, axis=0)
        for fold, outputs in enumerate(by_fold):
            fits = [posterior.without_fold(fold) for posterior in posteriors]
            for fit in fits:
                fit.retune(outputs, fit.pull(outputs), prune=True)
                fit.step(outputs)
            for fit in fits:
                fit.step(outputs)
            everyone += fits
        return by_fold, Tables.mean_of(everyone, self.objective)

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
        everyone = [t for p in self.posteriors.values() for t in p.terms]
        lines = [p for p in self._proposer.lines(pull, posterior.line) if p.term.part not in parts]
        new = _worth_their_price(lines, K["line"] / (1 + len(everyone)))
        if new and not with_pairs:
            return new
        n_outputs = len(self.posteriors)
        singles = self._proposer.singles(pull, columns)
        gains = {column: rivals[0].gain for column, rivals in singles.items()}
        used = {t.columns for t in everyone if t.columns}
        n_singles = len({c for c in used if len(c) == 1} | {(c,) for c in gains if gains[c] > 10})
        price = (
            K["base"]
            + np.log(max(len(columns), 1) * n_outputs)
            - K["fdr"] * np.log(max(n_singles, 1))
        )
        for rivals in singles.values():
            new += _worth_their_price(rivals, max(price, K["least"]))
        if with_pairs and len(columns) > 1:
            suspects = sorted(gains, key=lambda c: -gains[c] - 5 * ((c,) in used))
            n_pairs = sum(len(c) == 2 for c in used)
            price = K["pairbase"] + np.log(comb(len(columns), 2) * n_outputs / (1 + n_pairs))
            pairs = self._proposer.pairs(pull, suspects)
            alone = {pair: sum(max(gains[c] - 3, 0) for c in pair) for pair in pairs}
            best = sorted(pairs, key=lambda pair: alone[pair] - pairs[pair][0].gain)
            for pair in best[: K["npairs"]]:
                new += _worth_their_price(pairs[pair], price, alone[pair])
            for pair in best[: K["npatch"]]:
                if pairs[pair][0].gain > 1:
                    new += _worth_their_price(
                        [self._proposer.patch(pull, pair)],
                        price + K["patch"],
                        K["palone"] * alone[pair],
                    )
        if new and 0 not in parts | {t.part for t in new if not t.columns}:
            new.append(Term((), [], 0.1, np.zeros(1), 0.1))
        return new


def _worth_their_price(proposals: list[Proposal], price: float, explained: float = 0) -> list[Term]:
    """`explained` is the gain that other new terms are about to take."""
    terms = [
        term for gain, term in proposals if gain - explained > price and len(term.coefficients)
    ]
    for term in terms:
        term.price = price * (K["prune"] if term.columns else K["lprune"]) + K["curve"] * (
            term.width != np.inf
        )
    return terms


@dataclass(frozen=True)
class Tables:
    """Fitted smooth terms: the coefficients of each output's line, and values by bin."""

    lines: np.ndarray
    tables: dict[tuple[int, ...], np.ndarray]
    """By (output, column) or (output, column, column)."""

    @classmethod
    def mean_of(cls, posteriors: list[Posterior], objective: Objective) -> "Tables":
        cells = objective.cells
        lines, tables = np.zeros((cells.n_outputs, cells.line(0).shape[1])), {}
        for posterior in posteriors:
            for term in posterior.terms:
                coefficients, key = (
                    term.coefficients / objective.n_folds,
                    (posterior.output, *term.columns),
                )
                if term.columns:
                    tables[key] = tables.get(key, 0) + term.table(coefficients)
                else:
                    lines[posterior.output, term.part] += coefficients[0]
        return cls(lines, tables)

    def replacing(self, outputs: list[int], other: "Tables") -> "Tables":
        lines = self.lines.copy()
        lines[outputs] = other.lines[outputs]
        kept = {key: table for key, table in self.tables.items() if key[0] not in outputs}
        return Tables(lines, kept | other.tables)

    def __call__(self, cells: Cells) -> np.ndarray:
        outputs = np.zeros((len(cells), len(self.lines)))
        for output in np.flatnonzero(self.lines.any(axis=1)):
            outputs[:, output] = cells.line(output) @ self.lines[output]
        for (output, *columns), table in self.tables.items():
            outputs[:, output] += table[cells.bins(tuple(columns))]
        return outputs
