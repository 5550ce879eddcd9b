"""The chain of migrations: each step takes a result from one format to the next."""

import numpy as np
import xarray as xr

from trustkit.saved.contents import has_clusters, has_features, has_verdicts
from trustkit.saved.layouts import DEPENDENCE
from trustkit.saved.migrations.checks import with_check_roles
from trustkit.saved.migrations.columns import with_features_named, with_notations
from trustkit.saved.migrations.links import with_link_settings
from trustkit.saved.migrations.own_classes import with_own_classes_marked
from trustkit.saved.migrations.recalibrators import (
    with_correction_settings,
    with_recalibrator_settings,
)
from trustkit.saved.migrations.rules import with_named_rules
from trustkit.saved.migrations.sentences import with_ascii_signs
from trustkit.saved.packing import embedded, prefixed
from trustkit.saved.searched_partitions import with_regions_as_findings
from trustkit.saved.stamps import FORMAT, kind_of, stamp

_REPAIR = "repair_"  # the prefix under which an audit holds its learned correction
_FORMAT_1_ALPHA = 0.05  # the level at which an ELCE test was described


def migrated(saved: xr.Dataset) -> xr.Dataset:
    """A copy of a whole result of an earlier format, in today's. Its arrays are shared."""
    steps = {1: _to_format_2, 2: _to_format_3, 3: _to_format_4}
    result = saved.copy()
    for number in range(saved.attrs["trustkit_format"], FORMAT):
        result = steps[number](result)
    if "trustkit_scores" in result.attrs:
        result = _with_scores_listed(result, saved)
    result = stamp(result, kind_of(result))
    return result.assign_attrs(trustkit_version=saved.attrs["trustkit_version"])


def _to_format_2(result: xr.Dataset) -> xr.Dataset:
    """Verdicts got their reasons, and findings a dimension. An audit got a learned error."""
    result = with_features_named(result)
    if kind_of(result) == "elce_test":
        return result.assign_coords(alpha=_FORMAT_1_ALPHA)
    if kind_of(result) not in ("scored", "audit"):
        return result
    result = _with_reasons(result)
    if "is_finding" in result:
        result = with_regions_as_findings(result)
    return result.assign_attrs(trustkit_result="scored")


def _with_reasons(scored: xr.Dataset) -> xr.Dataset:
    """Format 1 gave no reasons, and checked neither evenness nor shape: those are left blank."""
    n_regions = scored.sizes["region"]
    blank = ("region", np.full(n_regions, ""))
    variables = {
        "reason": blank,
        "deciding_check": ("region", scored["raw_pvalue"].values.argmin(axis=1)),
        "unevenness": ("region", np.full(n_regions, np.nan)),
    }
    if "coarse_verdict" in scored:
        variables["coarse_reason"] = blank
    return scored.assign(variables).assign_coords(
        tolerance_skewness=np.nan, tolerance_kurtosis=np.nan
    )


def _to_format_3(result: xr.Dataset) -> xr.Dataset:
    """Rules went by name, dates got a notation, and sentences were spelled in ASCII."""
    result = with_ascii_signs(with_named_rules(with_notations(result)))
    if kind_of(result) != "audit":
        return result
    result = _with_repair(result, with_notations(embedded(result, _REPAIR)))
    if has_features(result):
        result["category_fault"] = ("feature", np.full(result.sizes["feature"], ""))
    if "rule" in result:
        result["rule_is_sound_only"] = ("step", np.zeros(result.sizes["step"], dtype=bool))
    return result


def _to_format_4(result: xr.Dataset) -> xr.Dataset:
    """Checks got roles, a user's classes a prefix, and a repair states all its settings.

    Every result that tests or repairs also says what it assumed of dependence.
    """
    result = result.drop_vars(["feature_zoned", f"{_REPAIR}feature_zoned"], errors="ignore")
    result = with_own_classes_marked(result)
    if kind_of(result) not in ("tessellation", "regions"):
        result = _with_dependence(result)
    if has_verdicts(result):
        result = with_check_roles(result)
    if kind_of(result) == "recalibrator":
        result = with_recalibrator_settings(with_link_settings(result))
    if kind_of(result) == "audit":
        repair = with_link_settings(embedded(result, _REPAIR))
        result = _with_repair(result, with_correction_settings(repair))
        result["trust_margin"] = result["error_margin"]
        is_global = result["advice"].item() == "global" and bool(result["global_fault"].item())
        result["is_flagged_globally"] = is_global and bool(result["is_finding"].any())
    return result


def _with_dependence(result: xr.Dataset) -> xr.Dataset:
    """No dependence was looked for. A result without rows does not tell if clusters were given."""
    is_given = has_clusters(result)
    return result.assign(
        dependence="given" if is_given else "none",
        dependence_columns="[]",
        dependence_unchecked=0,
        n_clusters=len(np.unique(result["sample_cluster"])) if is_given else 0,
        n_independent=np.nan,
    )


def _with_repair(audit: xr.Dataset, repair: xr.Dataset) -> xr.Dataset:
    """The audit with `repair` in place of the learned correction that it holds."""
    old_names = [name for name in audit.variables if str(name).startswith(_REPAIR)]
    return audit.drop_vars(old_names).assign(prefixed(repair, _REPAIR))


def _with_scores_listed(scored: xr.Dataset, saved: xr.Dataset) -> xr.Dataset:
    """List the new variables over `region` or `check` among those that scoring again replaces."""
    added = [
        str(name)
        for name, variable in scored.data_vars.items()
        if name not in saved and variable.dims in (("region",), ("check",))
    ]
    listed = " ".join([*scored.attrs["trustkit_scores"].split(), *added, DEPENDENCE.names])
    return scored.assign_attrs(trustkit_scores=listed)
