"""Run the learner again when that should pay, on the rows since the error last changed."""

from dataclasses import dataclass, replace

import numpy as np

from trustkit.recalibration.bands.screening import fault_along
from trustkit.recalibration.blocks import ObservedBlock, TermSpace, overdispersion
from trustkit.recalibration.corrections.stack import Stack
from trustkit.recalibration.learning.learner import LearnedError, learn_error
from trustkit.recalibration.updating.experts import Experts
from trustkit.recalibration.updating.memory import as_a_table_of_its_own, capacity, latest_tracked
from trustkit.recalibration.updating.shares import with_even_local_stages
from trustkit.recalibration.updating.stages import Stage, Stages
from trustkit.recalibration.updating.tracking import Trackers, wandering
from trustkit.rows.table import Rows

_FEWEST_ROWS = 200  # of a refit; in fewer the learner finds little
_GROWTH = 1.5  # without a change, a refit needs so many times the rows of the last one
_LOOKS_PER_MEMORY = 25  # a look for a change reads all remembered rows, so it waits for a part more
_EVIDENCE = 8.0  # log likelihood ratio, beyond the logarithm of the number of columns and outputs
# Refits are paid for in fits of the size of the base. Each update earns a sixth of one, which
# leaves another sixth for its other work within a third of a fresh fit.
_EARNED = 1 / 6
_COSTS = (0.5, 1.5)  # the least and the most for a refit; much of the learner's time is fixed


@dataclass(frozen=True)
class Schedule:
    """The counts of rows by which refits are decided."""

    n_base: int  # that the base correction was fitted to
    n_last_fit: int  # that the latest fit, base or recent, had
    n_since_change: int
    n_since_look: int = 0
    credit: float = 0.0  # a refit may start whenever it is positive

    def after(self, n_rows: int) -> "Schedule":
        return replace(
            self,
            n_since_change=self.n_since_change + n_rows,
            n_since_look=self.n_since_look + n_rows,
            credit=min(self.credit + _EARNED, 1),
        )

    def may_look(self, n_remembered: int) -> bool:
        enough = max(_FEWEST_ROWS / 2, n_remembered / _LOOKS_PER_MEMORY)
        return self.credit > 0 and self.n_since_look >= enough and n_remembered >= _FEWEST_ROWS

    def after_refit(self, n_rows: int) -> "Schedule":
        cost = float(np.clip(n_rows / self.n_base, *_COSTS))
        return replace(self, n_last_fit=n_rows, credit=self.credit - cost)


def refit_if_due(
    experts: Experts, schedule: Schedule, remembered: Rows, shape: bool
) -> tuple[Experts | None, Schedule]:
    """The refitted experts, or None if no refit is due; and the schedule from now on.

    One is due if the error has changed along some column, or if the rows since the last change have
    grown by half. If those are as many as the base had, it is replaced. Fewer would lose what it
    knows, so they only give a recent part on top of it.
    """
    if not schedule.may_look(len(remembered)):
        return None, schedule
    etas = experts.stages(remembered.x.values, remembered.prediction).etas
    is_since_change = np.arange(len(remembered))[::-1] < schedule.n_since_change
    eta = np.where(is_since_change[:, None], etas[Stage.RECENT], etas[Stage.LOCAL])
    n_changed = rows_since_change(experts.space, remembered, eta)
    schedule = replace(
        schedule, n_since_look=0, n_since_change=n_changed or schedule.n_since_change
    )

    n_rows = min(schedule.n_since_change, len(remembered))
    if not n_changed and n_rows < _GROWTH * schedule.n_last_fit:
        return None, schedule
    rows = remembered[-n_rows:]
    schedule = schedule.after_refit(n_rows)
    link = experts.space.link.without_shape()
    level = wandering(link, rows, eta[-n_rows:])
    if n_rows >= min(schedule.n_base, capacity(remembered)):
        return _with_new_base(experts, rows, level, shape), replace(schedule, n_base=n_rows)
    refitted = _with_new_recent(experts, rows, etas[Stage.LOCAL, -n_rows:], level)
    if n_changed:
        refitted = replace(refitted, shares=with_even_local_stages(refitted.shares))
    return refitted, schedule


def rows_since_change(space: TermSpace, rows: Rows, eta: np.ndarray) -> int:
    """How many of the latest rows show most clearly that `eta` is locally wrong; 0 if none do.

    It is a generalised likelihood ratio test for a change point. Windows that grow by √2 are tested
    along each column by `fault_along`. A fault that all rows share is left to the trackers.
    """
    block = ObservedBlock(TermSpace.of(rows, space.link), rows)
    columns = block.distinct_columns
    if not columns:
        return 0
    slopes = block.slopes(eta)
    n_windows = 1 + int(2 * np.log2(len(rows) / _FEWEST_ROWS))
    sizes = np.round(len(rows) / np.sqrt(2) ** np.arange(n_windows)).astype(int)

    evidence = []
    for size in sizes:
        gradient, information = slopes.gradient[-size:], slopes.information[-size:]
        total_information = information.sum(axis=0)
        gradient = gradient - information * gradient.sum(axis=0) / total_information.clip(1e-300)
        information = information * overdispersion((gradient**2).sum(axis=0), total_information)
        values = block.filled[-size:]
        along = [fault_along(block.space, j, values[:, j], gradient, information) for j in columns]
        evidence.append(max(along))
    is_changed = max(evidence) > _EVIDENCE + np.log(len(columns) * eta.shape[1])
    return int(sizes[np.argmax(evidence)]) if is_changed else 0


def _with_new_base(experts: Experts, rows: Rows, level: np.ndarray, shape: bool) -> Experts:
    """The new link has other units, so the trackers start again too."""
    steady = replace(rows, prediction=experts.space.link.without_shape().apply(rows.prediction, level))
    learned = learn_error(as_a_table_of_its_own(steady), seed=0, shape=shape)
    etas = np.stack([learned.eta[stage] for stage in ("model", "global", "local", "local")])
    base = Stack(learned.correction)
    shares = with_even_local_stages(experts.shares)
    return Experts(base.space, Stages(base), _trackers(learned, rows, etas), shares)


def _with_new_recent(experts: Experts, rows: Rows, base_eta: np.ndarray, level: np.ndarray) -> Experts:
    link = experts.space.link.without_shape()
    repaired = replace(rows, prediction=link.apply(rows.prediction, base_eta + level))
    learned = learn_error(as_a_table_of_its_own(repaired), seed=0, link=link)
    eta = link.composed(base_eta, learned.eta["local"])
    trackers = experts.trackers.with_stage(Stage.RECENT, _trackers(learned, rows, eta[None]))
    return replace(experts, stages=experts.stages.with_recent(learned.correction), trackers=trackers)


def _trackers(learned: LearnedError, rows: Rows, etas: np.ndarray) -> Trackers:
    """From η out of fold. The errors of a fit on its own rows would narrow the spread too far."""
    latest = latest_tracked(rows)
    return Trackers.of(learned.space.link, rows[latest], etas[:, latest])
