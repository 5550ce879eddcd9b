"""E-values against calibration and against the tolerance, for every place and fault.

A bet on a batch is a likelihood ratio, exp(m ℓ). Here ℓ is the mean log ratio of its rows, for a
fault beyond the tolerance against a null, and m is the number of independent rows that the batch
is worth. Under that null a bet's mean is at most 1, so a product of bets is a supermartingale. So
is a mixture of such products over places, sizes of the fault and start times. By Ville's
inequality it ever reaches 1 / α with a chance of at most α (Ramdas, Grünwald, Vovk and Shafer,
"Game-Theoretic Statistics and Safe Anytime-Valid Inference").
"""

from collections.abc import Sequence

import numpy as np

from trustkit.auditing.monitoring.faults import Fault, Means
from trustkit.auditing.monitoring.history import History
from trustkit.auditing.monitoring.noise import Series, effective_sizes, shared_so_far
from trustkit.auditing.monitoring.places import Place, membership

# How far beyond the tolerance each bet puts the fault's parameter. A fault between two of them
# gives the better one at least 64% of the best growth.
_EXCESSES = np.array([1 / 32, 1 / 8, 1 / 2, 2])
# Their prior chances. A slight fault takes long in any case, and a gross one rings soon in any.
_EXCESS_CHANCES = np.array([1, 2, 11, 2]) / 16
_MOST_LOG_GAIN = 4.0  # of one bet, so that no single batch raises an alarm, whatever it holds
FEWEST_BATCHES = 3  # that an alarm then takes
_HALF_LIFE = 100  # the first so many batches are the start of a fault with prior chance one half
_MOST_LOG_EVIDENCE = 500.0  # keeps the sums finite
_CELLS_AT_ONCE = 2**23  # of the table (place, row), which keeps its entries to about 30 MB


def chance_of_later_start(batch: np.ndarray) -> np.ndarray:
    """The prior chance that a fault starts at this batch or after it. Batches count from 0."""
    return _HALF_LIFE / (_HALF_LIFE + batch)


class Leaders:
    """For each fault and batch, the largest value that a place has, and that place's number."""

    def __init__(self, n_faults: int, n_batches: int) -> None:
        self.value = np.zeros((n_faults, n_batches))
        self.place = np.zeros((n_faults, n_batches), dtype=int)

    def challenge(self, fault: int, values: np.ndarray, first_place: int) -> None:
        """With the `values`, (place, batch), of the places numbered from `first_place`."""
        best = values.max(axis=0)
        is_better = best > self.value[fault]
        self.value[fault, is_better] = best[is_better]
        self.place[fault, is_better] = first_place + values.argmax(axis=0)[is_better]


class Bets:
    """The evidence from all bets that begin at the batch `start` or later.

    Each fault and place adds the lesser of two e-values. The first is against calibration, and all
    faults and places share one alpha in it, so the sum is an e-value for calibration. The second
    is against the edge of the tolerance. In it each fault has a whole alpha for all rows together,
    and its places have their shares besides.
    """

    def __init__(self, history: History, faults: list[Fault], start: int) -> None:
        self.history, self.faults, self.start = history, faults, start
        self.places: list[Place] = []
        self.beyond_tolerance = Leaders(len(faults), history.n_batches)
        self.beyond_none = Leaders(len(faults), history.n_batches)
        self._by_fault = np.zeros((len(faults), history.n_batches))
        all_rows = membership([()], history.rows.x.values, history.batch_rows)
        self._shared_by_all = [
            shared_so_far(Series.of(fault, Means.of(all_rows, fault.terms, (1, -1))), start)
            for fault in faults
        ]

    @property
    def evidence(self) -> np.ndarray:
        """After each batch. The starts that are still to come count with their prior chance."""
        unspent = chance_of_later_start(np.arange(self.history.n_batches) + 1)
        return sum(self._by_fault, start=unspent)

    def add(self, places: Sequence[Place]) -> None:
        """Bet on these places too."""
        history = self.history
        n_at_once = max(_CELLS_AT_ONCE // len(history.rows), 1)
        for first in range(0, len(places), n_at_once):
            some = places[first : first + n_at_once]
            rules = [place.rule for place in some]
            members = membership(rules, history.rows.x.values, history.batch_rows)
            for number, fault in enumerate(self.faults):
                if fault.is_watched.any():
                    means = Means.of(members, fault.terms, (len(some), history.n_batches))
                    self._settle(number, means, some)
            self.places += some

    def _settle(self, number: int, means: Means, places: Sequence[Place]) -> None:
        """Add the evidence of one fault in some places."""
        fault = self.faults[number]
        batches = range(self.start, self.history.n_batches)
        sizes = effective_sizes(Series.of(fault, means), self.start, self._shared_by_all[number])
        means = means.during(batches)
        edge = fault.edge(means)
        at_edge = fault.log_ratio(means, edge)
        beyond = fault.log_ratio(means, edge + fault.sign * _EXCESSES[:, None, None])
        priors = _log_priors(places, batches)

        shares = np.array([[place.share] for place in places])
        edge_shares = np.array([[place.share if place.rule else 1.0] for place in places])
        against_none = shares / len(self.faults) * _mixture(sizes * beyond, priors)
        against_edge = edge_shares * _mixture(sizes * (beyond - at_edge), priors)
        from_start = [(0, 0), (self.start, 0)]
        evidence = np.pad(np.minimum(against_none, against_edge), from_start)
        self.beyond_none.challenge(number, np.pad(against_none, from_start), len(self.places))
        self.beyond_tolerance.challenge(number, evidence, len(self.places))
        for of_place in evidence:  # one by one, so that a later place changes no rounding
            self._by_fault[number] += of_place


def _log_priors(places: Sequence[Place], batches: range) -> np.ndarray:
    """Shape (place, batch): of the chance that a place's fault starts then."""
    batch = np.array(batches)
    opens = np.array([[place.opens] for place in places])
    stake = np.array([[place.stake] for place in places])
    usual = chance_of_later_start(batch) - chance_of_later_start(batch + 1)
    chances = (1 - stake) * usual * (batch >= opens) + stake * (batch == opens)
    with np.errstate(divide="ignore"):
        return np.log(chances)


def _mixture(log_bets: np.ndarray, log_priors: np.ndarray) -> np.ndarray:
    """Σ_s π_s Π_{b=s..t} e_b over the starts s up to each batch t, mixed over the excesses.

    `log_bets` holds log e_b, (excess, place, batch), and `log_priors` log π_s, (place, batch).
    """
    log_bets = log_bets.clip(max=_MOST_LOG_GAIN)
    through = log_bets.cumsum(axis=-1)
    before = through - log_bets
    log_sums = through + np.logaddexp.accumulate(log_priors - before, axis=-1)
    sums = np.exp(log_sums.clip(max=_MOST_LOG_EVIDENCE))
    return sum(_EXCESS_CHANCES[:, None, None] * sums, start=np.zeros(1))
