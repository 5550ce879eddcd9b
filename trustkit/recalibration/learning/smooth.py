"""Grow the smooth part of a correction, for as long as the marginal likelihood clearly rises."""

import numpy as np

from trustkit.recalibration.learning import prices
from trustkit.recalibration.learning.candidates import Candidates
from trustkit.recalibration.learning.objective import Objective
from trustkit.recalibration.learning.posterior import Posterior
from trustkit.recalibration.learning.proposals import Proposer
from trustkit.recalibration.learning.tables import Tables
from trustkit.recalibration.learning.terms import Term

GLOBAL_PASSES = 4
SURFACE_PASSES = 3  # what these leave, the trees take
MAX_NEWTON_STEPS = 40  # a prediction that is off by orders of magnitude needs most of them
FAR_OFF = 50.0  # nats still to gain, as when a group's spread must fall to nothing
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
        # Competing classes only trade a little back and forth; a mean and a spread travel far.
        n_steps = 2 if self._objective.cells.has_temperature else MAX_NEWTON_STEPS
        self._try_lines(posteriors, n_steps if len(posteriors) > 1 else MAX_NEWTON_STEPS)
        for _ in range(GLOBAL_PASSES):
            is_growing = False
            for posterior in posteriors:
                candidates = self._candidates(posterior)
                if candidates.admit(
                    candidates.lines() or candidates.curves(scores[posterior.output])
                ):
                    is_growing = True
                    self._converge([posterior], MAX_NEWTON_STEPS // 4)
            if not is_growing:
                break
            self._converge(posteriors, n_steps)
        self._refit(posteriors)

    def _try_lines(self, posteriors: list[Posterior], n_steps: int) -> None:
        """Fit every line before judging them: a gradient understates how wrong a sure model is."""
        before, fresh = self.outputs.copy(), [p for p in posteriors if not p.terms]
        for posterior in fresh:
            posterior.terms = self._candidates(posterior).whole_line()
        if not (n_coefficients := sum(len(posterior.terms) for posterior in fresh)):
            return
        self._converge(fresh, n_steps)
        if sum(p.gain(before, self.outputs) for p in fresh) < prices.whole_lines(n_coefficients):
            self.outputs = before
            for posterior in fresh:
                posterior.terms = []

    def grow_local(self, chosen: list[int], later: list[int], columns: list[int]) -> bool:
        """Add terms over `columns`, and refit the global ones with them. Are any of them local?

        The `later` outputs, which are spreads, get a rough fit on the way. It weights the rows.
        """
        posteriors = [self.posteriors[output] for output in chosen]
        for posterior in posteriors:
            self._add_curves(posterior, columns)
        growing = posteriors
        for _ in range(SURFACE_PASSES):
            growing = [posterior for posterior in growing if self._add_surfaces(posterior, columns)]
        has_found = any(term.is_local for posterior in posteriors for term in posterior.terms)
        if has_found and later:
            spreads = [self.posteriors[output] for output in later]
            self._converge(spreads, 3)
            for posterior in spreads:
                self._add_curves(posterior, columns)
            for posterior in posteriors:
                self._add_surfaces(posterior, columns)
        self._refit(posteriors)
        return has_found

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

    def _candidates(self, posterior: Posterior) -> Candidates:
        pull = posterior.pull(self.outputs, renew=True)
        return Candidates(self._proposer, posterior, pull, list(self.posteriors.values()))

    def _add_curves(self, posterior: Posterior, columns: list[int]) -> bool:
        new = self._candidates(posterior)
        return self._keeps(posterior, new.admit(new.lines() + new.curves(columns) + new.trend()))

    def _add_surfaces(self, posterior: Posterior, columns: list[int]) -> bool:
        new = self._candidates(posterior)
        return self._keeps(posterior, new.admit(new.lines() + new.curves(columns) + new.surfaces()))

    def _keeps(self, posterior: Posterior, new: list[Term]) -> bool:
        """Whether any of some new local terms stays in the joint fit."""
        for term in new:
            term.is_local = bool(term.columns)
        if new:
            self._refit([posterior])
        return any(term in posterior.terms for term in new)

    def _converge(self, posteriors: list[Posterior], n_steps: int) -> None:
        gain = np.inf
        for _ in range(n_steps):
            gain, before = self._newton(posteriors, prune=False), gain
            # Ranks and coverage jump with η, so their gradient settles in the noise, short of zero.
            if gain < SETTLED or 0.7 * before < gain < 10 * SETTLED:
                break

    def _refit(self, posteriors: list[Posterior]) -> None:
        """The information is the costly part, so it serves for up to three steps."""
        gain = self._newton(posteriors, prune=True)
        for _ in range(2):
            if gain > SETTLED:
                gain = max(posterior.step(self.outputs) for posterior in posteriors)
        if gain > FAR_OFF:
            self._converge(posteriors, MAX_NEWTON_STEPS)

    def _newton(self, posteriors: list[Posterior], *, prune: bool) -> float:
        gains = []
        for posterior in posteriors:
            posterior.renew(self.outputs, prune=prune)
            gains.append(posterior.step(self.outputs))
        return max(gains)
