"""A comparison in words: which model is better, by how much, and where it is otherwise."""

import numpy as np
import xarray as xr

from trustkit.regions.rules import saved_rules
from trustkit.rows.features import Columns
from trustkit.support.text import counted, listed, number
from trustkit.wording.figures import describe_pvalue, losses_apart, percent, with_bounds
from trustkit.wording.places import preposition

_FEWEST_FOR_A_RULING_ROW = 100  # among fewer rows, one may well rule by chance


def description(result: xr.Dataset, all_notes: list[str]) -> str:
    places = [f"- {line}" for line in (*result["finding_text"].values, *rest_sentences(result))]
    opening = [conclusion(result), *gap_sentences(result)]
    return "\n".join([*opening, *places, *all_notes, "", *_table_lines(result)])


def conclusion(result: xr.Dataset) -> str:
    """Such as "new is better overall, but worse for age >= 60."."""
    if _are_alike(result):
        return "The models have the same loss on every row."
    best, is_pair = result["best"].item(), result.sizes["model"] == 2
    places, winners = _places(result), result["finding_best"].values
    better, none = ("better", "Neither model") if is_pair else ("best", "No model")
    wins = {name: _some(places[winners == name]) for name in winners.tolist() if name}
    for name in result["region_best"].values[~result["is_finding"].values].tolist():
        if name and len(places):
            wins.setdefault(name, _rest(places, winners, best))

    if not best:
        opening = f"{none} is shown to be {better} overall"
        if wins:
            return f"{opening}, but {listed([f'{k} is better {v}' for k, v in wins.items()])}."
        if len(places):
            return f"{opening}, but the gap differs {_some(places)}."
        return f"{opening}{', or in any place' * ('x' in result)}."
    opening = f"{best} is {better} overall"
    if losses := [f"than {k} " * (not is_pair) + v for k, v in wins.items() if k != best]:
        if (winners == best).all():  # so it loses only "elsewhere"
            return f"{opening} and {wins[best]}, but worse {listed(losses)}."
        return f"{opening}, but worse {listed(losses)}."
    if (winners == "").any():
        return f"{opening}, but is not shown to be {better} {_some(places[winners == ''])}."
    if len(places):
        return f"{opening}, above all {_some(places)}."
    return f"{opening}{', and no place is found where it is worse' * ('x' in result)}."


def gap_sentences(result: xr.Dataset) -> list[str]:
    """The leader against each rival, the closest first."""
    if _are_alike(result):
        return []
    names, losses = result["model"].values.tolist(), result["loss"].values
    leader, shown = result["leader"].item(), _losses(result)
    sentences = []
    for k in np.argsort(losses, kind="stable"):
        if names[k] == leader:
            continue
        gap, lower, upper, pvalue = (
            result[f"difference{part}"].values[k] for part in ("", "_lower", "_upper", "_pvalue")
        )
        size, low, high = with_bounds(gap, lower, upper)
        sentences.append(
            f"The {result['loss'].attrs['long_name']} is {shown[names.index(leader)]} for {leader} "
            f"and {shown[k]} for {names[k]}: a gap of {size} ({low} to {high}, "
            f"{describe_pvalue(pvalue)})."
        )
    return sentences


def table(result: xr.Dataset) -> list[list[str]]:
    """A header, and then a row for each model."""
    columns = {"model": result["model"].values.tolist()}
    columns[result["loss"].attrs["long_name"]] = _losses(result)
    if "coverage" in result:
        columns[f"{100 * float(result['level']):.3g}% coverage"] = _shares(result["coverage"])
        columns["width"] = [number(width) for width in result["width"].values]
    if "accuracy" in result:
        columns |= {name: _shares(result[name]) for name in ("accuracy", "confidence")}
    if "trusted" in result:
        columns["rows trusted"] = [percent(share) for share in result["trusted"].values]
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def _table_lines(result: xr.Dataset) -> list[str]:
    """`table` in plain text."""
    rows = table(result)
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows]


def rest_sentences(result: xr.Dataset) -> list[str]:
    """Who wins outside the findings, if there are any."""
    rest = result["description"].values[~result["is_finding"].values]
    return [f"{sentence}." for sentence in rest] if result.sizes["finding"] else []


def notes(result: xr.Dataset) -> list[str]:
    lines = [result["loss_remark"].item(), _ruling_row(result)]
    if not result["is_complete"]:
        lines.append("There are more places than are listed.")
    if not (result["best"].item() or result.sizes["finding"] or _are_alike(result)):
        lines.append("That is no proof of a tie: the interval shows how large a gap may be.")
    return list(filter(None, lines))


def _ruling_row(result: xr.Dataset) -> str:
    differences = result["sample_difference"].values
    weights = result["sample_weight"].values if "sample_weight" in result else 1
    squares = (weights * differences) ** 2
    if len(squares) < _FEWEST_FOR_A_RULING_ROW or squares.max() <= squares.sum() / 2:
        return ""
    label = result["sample"].values[squares.argmax()]
    return f"Check row {label}: it makes the gap less sure than all the other rows together do."


def _are_alike(result: xr.Dataset) -> bool:
    losses = result["sample_loss"].values
    return bool((losses == losses[:, :1]).all())


def _some(places: np.ndarray) -> str:
    """The first by name, since a place's own words may hold "and" and "or"."""
    more = f" (and in {counted(len(places) - 1, 'more place')})" if places[1:].size else ""
    return f"{places[0]}{more}"


def _rest(places: np.ndarray, winners: np.ndarray, best: str) -> str:
    """The rows in no finding. "Elsewhere" will do only if the conclusion tells of every finding.

    It leaves out those without a winner, and the best model's own if a rival wins any.
    """
    is_best = winners == best
    if (winners != "").all() and (is_best.all() or not is_best.any()):
        return "elsewhere"
    return f"except {_some(places)}"


def _places(result: xr.Dataset) -> np.ndarray:
    """Each finding's place, with its preposition."""
    if not result.sizes["finding"]:
        return np.array([], dtype=str)
    columns = Columns.from_dataset(result)
    places = zip(saved_rules(result, "finding_rule"), result["finding_place"].values, strict=True)
    return np.array([preposition(rule, columns) + place for rule, place in places])


def _losses(result: xr.Dataset) -> list[str]:
    return losses_apart(result["loss"].values)


def _shares(shares: xr.DataArray) -> list[str]:
    return [f"{share:.1%}" for share in shares.values]
