"""Which proposals go into the joint fit of one output, and at what price."""

from itertools import combinations

import numpy as np

from trustkit.recalibration.learning import prices
from trustkit.recalibration.learning.objective import Pull
from trustkit.recalibration.learning.posterior import Posterior
from trustkit.recalibration.learning.proposals import Proposal, Proposer
from trustkit.recalibration.learning.terms import Term

SURFACES_PER_PASS = 3
PATCHES_PER_PASS = 2
TREND_COLUMNS = 64
STRONG_COLUMNS = 3
STRONG_GAIN = 20.0


class Candidates:
    """New terms for `posterior`, given the present fit. `everyone` holds all outputs' fits."""

    def __init__(
        self, proposer: Proposer, posterior: Posterior, pull: Pull, everyone: list[Posterior]
    ) -> None:
        self._proposer, self._posterior, self._pull = proposer, posterior, pull
        self._n_outputs, self._terms = len(everyone), [t for p in everyone for t in p.terms]
        self._line = proposer.line(pull, posterior.output)
        self._line_price = prices.line(self._n_outputs, len(self._terms))
        self._gains: dict[int, float] = {}  # of the best curve along each column

    def admit(self, terms: list[Term]) -> list[Term]:
        """Add those that were not tried before, and an intercept for them to lean on."""
        posterior = self._posterior
        seen = posterior.tried | {term.name for term in posterior.terms}
        if all(term.name in seen for term in terms):
            return []
        terms = _priced([self._line[0]], self._line_price) + terms
        new = list({term.name: term for term in terms if term.name not in seen}.values())
        posterior.terms += new
        posterior.tried |= {term.name for term in new if term.columns}
        return new

    def whole_line(self) -> list[Term]:
        """Unscreened, and free."""
        return [proposal.term for proposal in self._line if proposal.gain > -np.inf]

    def lines(self) -> list[Term]:
        present, price = {t.name for t in self._posterior.terms}, self._line_price
        absent = [proposal for proposal in self._line if proposal.term.name not in present]
        return [term for proposal in absent for term in _worth([proposal], price)]

    def curves(self, columns: list[int]) -> list[Term]:
        rivals = {column: self._proposer.single(self._pull, column) for column in columns}
        self._gains = {column: own[0].gain for column, own in rivals.items()}
        plain = {(column,) for column, gain in self._gains.items() if gain > prices.BEYOND_DOUBT}
        price = prices.curve(len(columns), self._n_outputs, len(self._known(1) | plain))
        return [term for own in rivals.values() for term in _worth(own, price)]

    def trend(self) -> list[Term]:
        """After `curves`. It is not screened, and it comes with the whole line.

        What the columns know may show only once the model's own score gives way to them.
        """
        columns = sorted(self._gains, key=lambda column: -self._gains[column])[:TREND_COLUMNS]
        trend = self._proposer.trend(self._pull, columns)
        if len(trend.pieces) <= 2 or not self._pull.weight.any():
            return []
        trend.price, price = prices.trend(self._n_outputs), self._line_price
        return [trend, *(t for p in self._line if p.gain > -np.inf for t in _priced([p], price))]

    def surfaces(self) -> list[Term]:
        """After `curves`: terms over two columns."""
        sizes = self._posterior.sizes(self._pull)
        promise = {
            c: g + sizes.get(c, 0) for c, g in self._gains.items() if self._proposer.can_pair(c)
        }
        if len(promise) < 2 or not self._pull.weight.any():
            return []
        suspects = sorted(promise, key=lambda column: -promise[column])
        pairs = self._proposer.likely_pairs(self._pull, suspects)
        rivals = {pair: self._proposer.pair(self._pull, pair) for pair in pairs}
        best = sorted(rivals, key=lambda pair: -rivals[pair][0].gain)[:SURFACES_PER_PASS]
        price = prices.surface(len(promise), self._n_outputs, len(self._known(2)))
        new = [t for pair in best for t in _worth(rivals[pair], price, prices.SCREENING_SLACK)]

        fitted = [term.columns for term in self._posterior.terms if len(term.columns) == 2]
        taken = {*fitted, *(term.columns for term in new)}
        strong = [column for column in suspects[:STRONG_COLUMNS] if promise[column] > STRONG_GAIN]
        # The model's score can hide their interplay from any screen, so the joint fit decides.
        for pair in sorted(set(combinations(sorted(strong), 2)) - taken):
            new.append(self._proposer.gentle_surface(self._pull, pair))
            new[-1].price = prices.GENTLE_SURFACE
        for place in list(dict.fromkeys(best[:1] + fitted[::-1]))[:PATCHES_PER_PASS]:
            new += self._patch(place, price + prices.PATCH_SEARCH)
        return new

    def _patch(self, pair: tuple[int, ...], price: float) -> list[Term]:
        """A patch competes with all that was fitted over its columns, so it sees their part too."""
        gradient, weight = self._pull
        whole = Pull(gradient + weight * self._posterior.values_within(pair), weight)
        if (surface := self._proposer.pair(whole, pair)[0].gain) <= 0:
            return []
        patch = self._proposer.patch(whole, pair)
        return _worth([patch], price) if patch.gain > 0.9 * surface else []

    def _known(self, n_columns: int) -> set[tuple[int, ...]]:
        """The sets of so many columns that have a term of their own."""
        return {term.columns for term in self._terms if len(term.columns) == n_columns}


def _worth(rivals: list[Proposal], price: float, slack: float = 0) -> list[Term]:
    worthy = [p for p in rivals if p.gain + slack > price and len(p.term.coefficients)]
    return _priced(worthy, price)


def _priced(rivals: list[Proposal], price: float) -> list[Term]:
    """The last of the rivals is the straightest."""
    for n_straighter, (_, term) in enumerate(reversed(rivals)):
        term.price = prices.STAYING_SHARE * price + prices.BEND * n_straighter
    return [term for _, term in rivals]
