"""Grow the smooth part of a correction, for as long as the marginal likelihood clearly rises.

A term's price is the log Bayes factor that it must beat. It rises with the log of the number of
its rivals, and falls once others of its sort have proved real: a real model that is wrong along
one column is seldom right along the rest.
"""

from math import comb, log

import numpy as np

from trustkit.recalibration.learning.knobs import K
from trustkit.recalibration.learning.objective import Objective, Pull
from trustkit.recalibration.learning.posterior import Posterior
from trustkit.recalibration.learning.proposals import Proposal, Proposer
from trustkit.recalibration.learning.tables import Tables
from trustkit.recalibration.learning.terms import Term

MAX_GLOBAL_PASSES = 4
MAX_NEWTON_STEPS = 40  # a prediction that is off by orders of magnitude needs most of them
SETTLED = 0.5  # nats that a further step would gain


class SmoothSearch:
    """`outputs` holds the present fit for all rows."""

    def __init__(self, objective: Objective, chosen: list[int]) -> None:
        self._objective, self._proposer = objective, Proposer(objective.cells)
        self.outputs = np.zeros((len(objective), objective.cells.n_outputs))
        self.posteriors = {output: Posterior(objective, output) for output in chosen}

    def grow_global(self, scores: dict[int, list[int]]) -> None:
        """Lines first, and then curves in each output's `scores`."""
        posteriors = [self.posteriors[output] for output in scores]
        for _ in range(MAX_GLOBAL_PASSES):
            is_growing = False
            for posterior in posteriors:
                pull = posterior.pull(self.outputs, renew=True)
                new = self._lines(posterior, pull)
                new = new or self._curves(pull, scores[posterior.output])[0]
                if self._admit(posterior, pull, new):
                    is_growing = True
                    self._converge([posterior], K["gsteps"])
            if not is_growing:
                break
            self._converge(posteriors, MAX_NEWTON_STEPS if len(posteriors) < 3 else 2)
        self._refit(posteriors)

    def grow_local(self, chosen: list[int], columns: list[int]) -> bool:
        """Add terms over `columns`, and refit the global ones with them. Was anything added?"""
        posteriors = growing = [self.posteriors[output] for output in chosen]
        before = [list(posterior.terms) for posterior in posteriors]
        for posterior in posteriors:
            self._extend(posterior, columns, is_first=True)
        for _ in range(K["passes"]):
            growing = [p for p in growing if self._extend(p, columns, is_first=False)]
        self._refit(posteriors)
        return any(set(p.terms) - set(old) for p, old in zip(posteriors, before, strict=True))

    def by_fold(self, chosen: list[int]) -> tuple[np.ndarray, Tables]:
        """(fold, row, output), with the chosen outputs tuned, pruned and fitted without each fold.

        The tables hold the mean of those fits.
        """
        posteriors = [self.posteriors[o] for o in chosen if self.posteriors[o].terms]
        n_folds, all_fits = self._objective.n_folds, []
        by_fold = np.repeat(self.outputs[None], n_folds, axis=0)
        for fold, outputs in enumerate(by_fold):
            fits = [posterior.without_fold(fold) for posterior in posteriors]
            for fit in fits:
                fit.retune(outputs, fit.pull(outputs), prune=True)
                fit.step(outputs)
            for fit in fits:
                fit.step(outputs)
            all_fits += fits
        return by_fold, Tables.mean_of(all_fits, n_folds, self._objective.cells)

    def _extend(self, posterior: Posterior, columns: list[int], is_first: bool) -> bool:
        pull = posterior.pull(self.outputs, renew=True)
        if not pull.weight.any():
            return False
        curves, gains = self._curves(pull, columns)
        new = self._lines(posterior, pull) + curves
        if not is_first:
            paired = {
                c: g
                for c, g in gains.items()
                if K["scorepairs"] or c < self._objective.cells.space.n_features
            }
            new += self._surfaces(posterior, pull, paired)
        if is_first and len(columns) > 2:
            # What the columns know shows only once the model's own score may give way to them.
            trend = self._proposer.trend(
                pull, sorted(gains, key=lambda c: -gains[c])[: K["trendcols"]]
            )
            trend.price = K["trend"] + log(len(self.posteriors))
            new += [trend, *self._lines(posterior, pull, -np.inf)] if trend.pieces else []
        new = self._admit(posterior, pull, new)
        for term in posterior.terms if is_first and new and K["linevar"] else ():
            if not term.pieces[0].columns:
                term.variance = K["linevar"]
        if new:
            self._refit([posterior])
        return any(term in posterior.terms for term in new)

    def _admit(self, posterior: Posterior, pull: Pull, new: list[Term]) -> list[Term]:
        """Add those that were not tried before, and an intercept for them to lean on."""
        new = [term for term in new if term.name not in posterior.tried]
        if new:
            intercept = self._proposer.line(pull, posterior.output)[0].term
            intercept.price = self._line_price()
            present = {term.name for term in posterior.terms}
            new = list({t.name: t for t in [intercept, *new] if t.name not in present}.values())
        posterior.terms += new
        posterior.tried |= {term.name for term in new if term.pieces[0].columns}
        return new

    def _converge(self, posteriors: list[Posterior], n_steps: int) -> None:
        gain = np.inf
        for _ in range(n_steps):
            gain, before = self._newton(posteriors, prune=False), gain
            # Ranks and coverage jump with η, so their gradient settles in the noise, short of zero.
            if gain < SETTLED or 0.7 * before < gain < 10 * SETTLED:
                break

    def _refit(self, posteriors: list[Posterior]) -> None:
        """The information is the costly part, so it serves for several steps."""
        gain = self._newton(posteriors, prune=True)
        for _ in range(K["cheap"]):
            if gain > SETTLED:
                gain = max(posterior.step(self.outputs) for posterior in posteriors)

    def _newton(self, posteriors: list[Posterior], *, prune: bool) -> float:
        gains = []
        for posterior in posteriors:
            posterior.renew(self.outputs, prune=prune)
            gains.append(posterior.step(self.outputs))
        return max(gains)

    def _known(self, n_columns: int) -> set[tuple[int, ...]]:
        """The sets of so many columns that have a term of their own, for any output."""
        terms = [t for p in self.posteriors.values() for t in p.terms if len(t.pieces) == 1]
        return {t.pieces[0].columns for t in terms if len(t.pieces[0].columns) == n_columns}

    def _line_price(self) -> float:
        return K["line"] / (1 + sum(len(p.terms) for p in self.posteriors.values()))

    def _lines(self, posterior: Posterior, pull: Pull, explained: float = 0) -> list[Term]:
        present = {term.name for term in posterior.terms}
        lines = [
            p for p in self._proposer.line(pull, posterior.output) if p.term.name not in present
        ]
        return _worth(lines, self._line_price(), explained)

    def _curves(self, pull: Pull, columns: list[int]) -> tuple[list[Term], dict[int, float]]:
        """New terms over one column, and the best gain along each column."""
        rivals = {column: self._proposer.single(pull, column) for column in columns}
        gains = {column: own[0].gain for column, own in rivals.items()}
        n_real = len(self._known(1) | {(c,) for c in columns if gains[c] > 10})
        price = (
            K["base"]
            + log(max(len(columns), 1) * len(self.posteriors))
            - K["fdr"] * log(max(n_real, 1))
        )
        return [t for own in rivals.values() for t in _worth(own, max(price, K["least"]))], gains

    def _surfaces(self, posterior: Posterior, pull: Pull, gains: dict[int, float]) -> list[Term]:
        """New terms over two columns. `gains` are those that the columns promise alone."""
        promise = {c: gains[c] + size for c, size in posterior.sizes(pull, list(gains)).items()}
        suspects = sorted(gains, key=lambda column: -promise[column])
        rivals = {
            p: self._proposer.pair(pull, p) for p in self._proposer.likely_pairs(pull, suspects)
        }
        if not rivals:
            return []
        alone = dict.fromkeys(rivals, 0)
        best = sorted(rivals, key=lambda pair: alone[pair] - rivals[pair][0].gain)[: K["npairs"]]
        n_rivals = comb(len(gains), 2) * len(self.posteriors)
        price = K["pairbase"] + log(n_rivals / (1 + len(self._known(2))))
        new = [
            term for pair in best for term in _worth(rivals[pair], price, alone[pair] - K["slack"])
        ]
        fitted = [t.pieces[0].columns for t in posterior.terms if len(t.pieces[0].columns) == 2]
        for pair in list(dict.fromkeys(best[:1] + fitted[::-1]))[: K["npatch"]]:
            # A patch competes with all that was fitted over its columns, so it sees their part too.
            whole = Pull(pull.gradient + pull.weight * posterior.values_within(pair), pull.weight)
            if (surface := self._proposer.pair(whole, pair)[0].gain) > 0:
                patch = self._proposer.patch(whole, pair)
                new += (
                    _worth([patch], price + K["patch"])
                    if patch.gain > K["pshare"] * surface
                    else []
                )
        return new


def _worth(proposals: list[Proposal], price: float, explained: float = 0) -> list[Term]:
    """The terms that beat `price`, beyond the gain that others are about to take."""
    terms = [t for gain, t in proposals if gain > price + explained and len(t.coefficients)]
    for rank, term in enumerate(reversed(terms)):
        term.price = K["prune"] * price + K["curve"] * rank
    return terms
