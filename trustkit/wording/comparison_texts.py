"""The sentences and labels that are saved with a comparison, written from its numbers and rules."""

from typing import Any

import numpy as np
import xarray as xr

from trustkit.saved.contents import has_features, has_periods
from trustkit.wording.drift import course_sentence
from trustkit.wording.faults import head
from trustkit.wording.figures import describe_pvalue, losses_apart, percent
from trustkit.wording.places import finding_places


def with_comparison_texts(result: xr.Dataset) -> xr.Dataset:
    """Add every text variable of a comparison, and the names of its axes."""
    found_at = finding_places(result)
    findings = [_finding_sentence(result, k, place) for k, place in enumerate(found_at)]
    places = [_region_place(result, k, found_at) for k in range(result.sizes["region"])]
    descriptions = [_region_sentence(result, k, place) for k, place in enumerate(places)]
    texts: dict[str, Any] = {
        "finding_place": ("finding", np.array(found_at, dtype=str)),
        "finding_text": ("finding", np.array(findings, dtype=str)),
        "place": ("region", np.array(places, dtype=object)),
        "description": ("region", np.array(descriptions, dtype=object)),
        "loss_remark": _loss_remark(result),
    }
    return result.assign(texts | _named_axes(result))


def _finding_sentence(result: xr.Dataset, finding: int, place: str) -> str:
    names = result["model"].values.tolist()
    ahead = names.index(result["leader"].item())
    behind = names.index(result["finding_rival"].values[finding])
    if result["finding_effect"].values[finding] < 0:
        ahead, behind = behind, ahead
    winner = result["finding_best"].values[finding]
    verdict = f"{winner} is better" if winner else "neither is shown to be better"
    losses = result["finding_loss"].values[finding]
    figures = _two_losses(result, losses, ahead, behind, has_winner=bool(winner))
    pvalue = describe_pvalue(result["finding_pvalue"].values[finding])
    start = head(place, result["finding_n_samples"].values[finding])
    sentence = f"{start}: {verdict}, with {figures} (unlike the other rows, {pvalue})."
    return f"{sentence} {course_sentence(result, finding)}" if has_periods(result) else sentence


def _region_place(result: xr.Dataset, region: int, found_at: list[str]) -> str:
    if not result["is_finding"].values[region]:
        return "all other rows" if found_at else "all rows"
    finding = result["region_finding"].values[region]
    if result["n_samples"].values[region] < result["finding_n_samples"].values[finding]:
        return f"{found_at[finding]} outside the earlier places"
    return found_at[finding]


def _region_sentence(result: xr.Dataset, region: int, place: str) -> str:
    start = head(place, result["n_samples"].values[region])
    losses = result["region_loss"].values[region]
    first, second = np.argsort(losses, kind="stable")[:2]
    tied_share = result["region_tied_share"].values[region]
    if not np.isnan(tied_share):
        pair = " and ".join(result["model"].values[sorted([first, second])])
        return f"{start}: {pair} have the same loss on {percent(tied_share)} of them"
    winner = result["region_best"].values[region]
    verdict = f"{winner} is better" if winner else "no model is shown to be better"
    figures = _two_losses(result, losses, first, second, has_winner=bool(winner))
    return f"{start}: {verdict}, with {figures}"


def _two_losses(
    result: xr.Dataset, losses: np.ndarray, ahead: int, behind: int, *, has_winner: bool
) -> str:
    """Such as "log loss 0.41 for old against 0.52 for new", less the names that are understood."""
    names = result["model"].values
    low, high = losses_apart(losses[[ahead, behind]])
    if not has_winner:
        low += f" for {names[ahead]}"
    if not has_winner or len(names) > 2:
        high += f" for {names[behind]}"
    return f"{result['loss'].attrs['long_name']} {low} against {high}"


def _loss_remark(result: xr.Dataset) -> str:
    """Why the models are not compared by their usual loss, or "" if they are."""
    loss, model = result["infinite_loss"].item(), result["infinite_loss_model"].item()
    return f"The {loss} of {model} is infinite, so it cannot be compared." if loss else ""


def _named_axes(result: xr.Dataset) -> dict[str, xr.DataArray]:
    """The variables that show the two best models, with a `long_name` that says which is which."""
    loss = result["loss"].attrs["long_name"]
    leader, runner_up = result["leader"].item(), result["runner_up"].item()
    names = {"sample_difference": f"{loss} of {runner_up} - of {leader}"}
    if has_features(result):
        names["profile_predicted"] = f"{loss} of {leader}"
        names["profile_observed"] = f"{loss} of {runner_up}"
    return {key: result[key].assign_attrs(long_name=name) for key, name in names.items()}
