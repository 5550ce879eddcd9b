"""From residuals to sums: what each row says about its prediction, added up over groups of rows.

Every measure and every test is a function of such sums. They add up across chunks of rows and up
a tree, and a new grouping costs one pass.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from trustkit.measures.inference import cluster_variances
from trustkit.predictions import Aspect, Prediction
from trustkit.predictions.aspects import Family, Role, residual_variance, score_columns
from trustkit.rows.checked import Rows
from trustkit.rows.design import SamplingDesign
from trustkit.support.computing import sum_by

Totals = dict[str, np.ndarray]  # the first axis is the group

QCE_LEVELS = tuple(np.arange(1, 20) / 20)  # every 5%, so that both tails and the middle count
ECE_BINS = 10  # the customary number
# Shape and unevenness see scores cut off here, so that one wild row cannot pass for either.
SCORE_CAP = 4.0
_CHANCE_BINS = 20  # pooling chances this close hardly widens the distribution of their count
_HUGE = 1e50  # residuals above it would overflow in their powers
MEASURES = {
    "uce": "UCE",
    "ence": "ENCE",
    "qce": "QCE",
    "ece": "ECE",
    "anees": "ANEES",
    "coverage": "coverage",
    "mse": "MSE",
    "nll": "negative log-likelihood",
}
# The measures that are plain means of one of a prediction's terms.
_MEANS = {"anees": "nees", "coverage": "covered", "mse": "squared_error", "nll": "surprise"}
_SUMMED = (*_MEANS.values(), "variance", "predicted", "observed")  # the terms that are summed
TIE_ENDS = ("lowest", "highest")  # prefixes of the totals at each end of `Evidence.tie_range`
_RESIDUAL_TOTALS = ("residual", "squared_residual", "reweighted_residual", "cluster_variance")


@dataclass(frozen=True)
class Evidence:
    """Per-row numbers. `checks` names the columns of `residuals` and `chances`.

    The prediction's own aspects come first. After them come the side checks, which catch faults
    that the aspects could miss, such as coverage for numbers and confidence for classes.

    An outcome that equals a predicted quantile may count as below it or above it. `residuals` has
    such ties broken in one way, for pictures. Tests go by `tie_range`, the lowest and the highest
    residual that each row can be given: a set of rows is evidence only if it errs at both ends.
    """

    checks: tuple[Aspect, ...]
    n_aspects: int
    residuals: np.ndarray
    chances: np.ndarray
    terms: dict[str, np.ndarray]
    design: SamplingDesign
    rank_edges: np.ndarray | None = None
    qce_levels: Sequence[float] = QCE_LEVELS
    ece_bins: int = ECE_BINS
    tie_range: np.ndarray | None = None  # (end, row, check)

    def totals(self, groups: np.ndarray, n_groups: int) -> Totals:
        """Weighted sums over the rows of each group, in which "count" is the summed weight.

        All add up across chunks of rows, except those that clusters bring.
        """
        totals = self._plain_totals(groups, n_groups)
        if self.tie_range is None:
            return totals
        for end, evidence in zip(TIE_ENDS, self._tie_ends, strict=True):
            own = totals if evidence is self else evidence._plain_totals(groups, n_groups)
            totals |= {f"{end} {name}": own[name] for name in _RESIDUAL_TOTALS if name in own}
        return totals

    @cached_property
    def has_ties(self) -> bool:
        return self.tie_range is not None and bool((self.tie_range[0] < self.tie_range[1]).any())

    @cached_property
    def _tie_ends(self) -> list["Evidence"]:
        if self.tie_range is None or not self.has_ties:
            return [self, self]
        return [replace(self, residuals=residuals, tie_range=None) for residuals in self.tie_range]

    def mean_residuals(self, inside: np.ndarray) -> np.ndarray:
        """Of each check over some rows, with ties counted in the prediction's favour."""
        ends = (self.design.mean(end.residuals, inside) for end in self._tie_ends)
        return nearest_zero(*ends)

    def _plain_totals(self, groups: np.ndarray, n_groups: int) -> Totals:
        table, places = self._summands
        sums = sum_by(groups, table, n_groups)
        totals = {name: sums[:, place] for name, place in places.items()}
        for name, (bins, n_bins, values) in self._histograms.items():
            slots = groups * n_bins + bins
            totals[name] = np.bincount(slots, values, n_groups * n_bins).reshape(n_groups, n_bins)
        if self.design.is_clustered:
            residuals = self.residuals.clip(-_HUGE, _HUGE)
            totals["cluster_variance"], totals["effective_clusters"] = cluster_variances(
                residuals, self.design, groups, n_groups
            )
        return totals

    @cached_property
    def variance(self) -> np.ndarray:
        """Of each residual, if the prediction is calibrated."""
        return residual_variance(self.checks, self.chances)

    def squared_errors(self, output: int) -> tuple[np.ndarray, np.ndarray]:
        """Those expected and those seen: of the normal scores, unless the kind states others."""
        if "expected_squared_error" in self.terms:
            return self.terms["expected_squared_error"], self.terms["squared_error"]
        scores = self.residuals[:, score_columns(self.checks)[output]]
        return np.ones(len(scores)), scores**2

    @cached_property
    def _summands(self) -> tuple[np.ndarray, dict[str, int | slice]]:
        """All that is summed as one table, which takes one pass, and where each part lies in it."""
        weight = self.design.weights
        column, residuals = weight[:, None], self.residuals.clip(-_HUGE, _HUGE)
        parts = {
            "count": weight,
            "residual": column * residuals,
            "chance": column * self.chances,
            "squared_residual": (column * residuals) ** 2,
            "impossible": self.terms["impossible"],
            "score_powers": column * self._score_powers(),
        }
        parts |= {name: (weight * self.terms[name].T).T for name in _SUMMED if name in self.terms}
        if self.design.is_weighted:
            parts["squared_weight"], parts["fourth_weight"] = weight**2, weight**4
            parts["reweighted_residual"] = column**2 * residuals
        places: dict[str, int | slice] = {}
        start = 0
        for name, part in parts.items():
            stop = start + part[0].size
            places[name], start = start if part.ndim == 1 else slice(start, stop), stop
        return np.ascontiguousarray(np.column_stack(list(parts.values()))), places

    def _score_powers(self) -> np.ndarray:
        """z, z², z³ and z⁴ of each output's normal score."""
        z = self.residuals[:, score_columns(self.checks)].clip(-SCORE_CAP, SCORE_CAP)
        squares = z * z
        return np.hstack([z, squares, squares * z, squares * squares])

    @cached_property
    def _histograms(self) -> dict[str, tuple[np.ndarray, int, np.ndarray | None]]:
        """For each: every row's bin, the number of bins, and what to add up (None counts)."""
        histograms: dict[str, tuple[np.ndarray, int, np.ndarray | None]] = {}
        weight = self.design.weights
        if "nees" in self.terms:
            edges = nees_quantile(np.array(self.qce_levels), self.terms["predicted"].shape[1])
            bins = np.searchsorted(edges, self.terms["nees"])
            histograms["qce"] = (bins, len(edges) + 1, self.design.unequal_weights)
        if "forecast" in self.terms:
            forecast = self.terms["forecast"]
            gap = weight * (self.terms["happened"] - forecast)
            histograms["ece"] = (equal_width_bins(forecast, self.ece_bins), self.ece_bins, gap)
        squared_weight = weight**2  # as in the variance of a weighted sum
        for j, check in enumerate(self.checks):
            if check.family.is_bernoulli:
                n_bins = _CHANCE_BINS if check.family is Family.EVENT else 1
                bins = equal_width_bins(self.chances[:, j], n_bins)
                histograms[f"trials {j}"] = (bins, n_bins, squared_weight)
                histograms[f"chance {j}"] = (bins, n_bins, squared_weight * self.chances[:, j])
        return histograms


def nearest_zero(lowest: Any, highest: Any) -> Any:
    """The number closest to 0 in each range.

    >>> nearest_zero(np.array([-3, -1, 2]), np.array([-2, 1, 5]))
    array([-2,  0,  2])
    """
    return np.maximum(lowest, 0) + np.minimum(highest, 0)


def totals_at(totals: Totals, end: str) -> Totals:
    """The totals with all ties counted towards one of the `TIE_ENDS`."""
    own = {name: f"{end} {name}" for name in _RESIDUAL_TOTALS}
    return totals | {name: totals[key] for name, key in own.items() if key in totals}


def residual_totals(totals: Totals) -> np.ndarray:
    """Shape (group, check), with ties counted in the prediction's favour."""
    return nearest_zero(*(totals_at(totals, end)["residual"] for end in TIE_ENDS))


def evidence_of(
    rows: Rows, rng: np.random.Generator, held_out: Prediction | None = None
) -> Evidence:
    """`gather_evidence`, with the rows' weights and clusters."""
    return gather_evidence(rows.y, rows.prediction, rows.design, rng, held_out=held_out)


def gather_evidence(
    y: np.ndarray,
    prediction: Prediction,
    design: SamplingDesign,
    rng: np.random.Generator,
    *,
    held_out: Prediction | None = None,
) -> Evidence:
    """The evidence of checked rows. `held_out` gives the residuals, if not the whole prediction."""
    held_out = prediction if held_out is None else held_out
    residuals = held_out.residuals(y, rng)
    terms = prediction.terms(y, residuals) | {
        "predicted": prediction.expected(),
        "observed": prediction.observed(y),
        "impossible": prediction.impossible(y).astype(float),
    }
    if (expected := prediction.expected_squared_error()) is not None:
        terms["expected_squared_error"] = expected
    sides = held_out.side_checks(y, residuals)
    for side in sides:
        if side.aspect.role is Role.COVERAGE:
            terms["covered"] = side.residual + side.chance
    return Evidence(
        (*held_out.aspects, *(side.aspect for side in sides)),
        len(held_out.aspects),
        np.column_stack([residuals, *(side.residual for side in sides)]),
        np.column_stack([held_out.chances(), *(side.chance for side in sides)]),
        terms,
        design,
        held_out.rank_edges(),
        tie_range=held_out.tie_range(y),
    )


def nees_quantile(level: np.ndarray | float, n_outputs: int) -> np.ndarray:
    """The mean squared normal score that a calibrated outcome stays under with chance `level`."""
    return special.chdtri(n_outputs, 1 - level) / n_outputs


def equal_width_bins(fractions: np.ndarray, n_bins: int) -> np.ndarray:
    """Bins over [0, 1], each holding its lower edge."""
    return np.minimum((fractions * n_bins + 1e-9).astype(np.intp), n_bins - 1)


def measures_of(totals: Totals, qce_levels: Sequence[float] = QCE_LEVELS) -> dict[str, np.ndarray]:
    """Each measure that the kind of prediction has, with all of a group's rows in one bin."""
    count = totals["count"]
    found = {name: totals[term] / count for name, term in _MEANS.items() if term in totals}
    if "variance" in totals:
        variance = totals["variance"] / count
        found["uce"] = abs(found["mse"] - variance)
        with np.errstate(divide="ignore", invalid="ignore"):  # members that all agree
            found["ence"] = abs(np.sqrt(found["mse"] / variance) - 1)
    if "qce" in totals:
        inside = totals["qce"].cumsum(axis=1)[:, :-1] / count[:, None]
        found["qce"] = abs(inside - np.array(qce_levels)).mean(axis=1)
    if "ece" in totals:
        found["ece"] = abs(totals["ece"]).sum(axis=1) / count
    return {name: found[name] for name in MEASURES if name in found}


def describe_totals(totals: Totals, aspects: tuple[Aspect, ...]) -> dict[str, Any]:
    """The measures, and the mean prediction and outcome. An empty region gets NaN."""
    with np.errstate(divide="ignore", invalid="ignore"):
        measures = measures_of(totals)
        predicted = totals["predicted"] / totals["count"][:, None]
        observed = totals["observed"] / totals["count"][:, None]
        if "lowest residual" in totals:
            observed = predicted + residual_totals(totals) / totals["count"][:, None]
            observed = observed.round(12)  # so that none and all are exactly 0 and 1
        means = {"predicted": predicted, "observed": observed, "bias": observed - predicted}
    variables: dict[str, Any] = {
        name: ("region", values, {"long_name": MEASURES[name]}) for name, values in measures.items()
    }
    variables["n_impossible"] = ("region", totals["impossible"].astype(int))
    if predicted.shape[1] == 1:
        return variables | {name: ("region", values[:, 0]) for name, values in means.items()}
    outputs = [_output_name(aspect) for aspect in aspects if aspect.role is not Role.SPREAD]
    variables["output"] = ("output", np.array(outputs))
    return variables | {name: (("region", "output"), values) for name, values in means.items()}


def _output_name(aspect: Aspect) -> str:
    """A number's output goes by its own name, and a class or a quantile by its aspect's label."""
    return aspect.subject if aspect.role is Role.LOCATION and aspect.subject else aspect.label
