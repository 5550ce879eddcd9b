"""The columns that the error depends on, and the mean prediction and outcome along each."""

from typing import Any

import numpy as np

from trustkit.auditing.audited_rows import AuditedRows
from trustkit.auditing.sentences import share_name
from trustkit.measures.profiles import N_POINTS, patch_means, profile_at, profile_points
from trustkit.rows.checked import Rows


def column_variables(audited: AuditedRows, outcome: str) -> dict[str, Any]:
    """Each column's importance, and the error along it in the output that errs most."""
    rows, evidence, check = audited.rows, audited.evidence, audited.check_of(audited.leading_aspect)
    if not rows.x.columns.names:
        return {}
    aspect, spread = evidence.checks[check], None
    if aspect.family in ("location", "spread"):
        predicted, observed = (
            evidence.terms[k][:, aspect.output] for k in ("predicted", "observed")
        )
        name = [outcome, *aspect.name.split(" of ", 1)[1:]][-1]
        scores = evidence.residuals[:, check - (aspect.family == "spread")]
        spread = scores**2, np.ones(len(rows))
        if "member_error" in evidence.terms:  # ranks cannot show how far out an outcome is
            spread = evidence.terms["squared_error"], evidence.terms["member_error"]
    else:
        predicted = evidence.chances[:, check]
        observed, name = predicted + evidence.residuals[:, check], share_name(aspect, outcome)
    profiles = profile_variables(rows, predicted, observed, name, spread)
    return {"importance": ("feature", audited.learned.importance), **profiles}


def profile_variables(
    rows: Rows,
    predicted: np.ndarray,
    observed: np.ndarray,
    name: str,
    squared_errors: tuple[np.ndarray, np.ndarray] | None = None,
) -> dict[str, Any]:
    """Variables over (feature, point), padded with NaN.

    A point is a range of about equally many rows, a category, or the missing values, whose
    position is NaN. Of too many categories, those with the clearest gaps are kept.
    `squared_errors` are those seen and those expected.
    """
    weight = rows.weights_or_ones
    squares = squared_errors or (np.full(len(rows), np.nan),) * 2
    table = np.full((6, len(rows.x.columns.names), N_POINTS + 1), np.nan)
    for j, column in enumerate(rows.x.values.T):
        point = profile_points(column, is_category=rows.x.columns.is_category[j])
        position, stated, seen, margin = profile_at(point, column, predicted, observed, weight)
        count = np.bincount(point)
        square, expected = (patch_means(point, each, weight) for each in squares)
        square /= np.where(expected > 0, expected, np.nan)
        kept = np.sort(np.argsort(-abs(seen - stated) * np.sqrt(count))[: N_POINTS + 1])
        position = position.round() if rows.x.columns.is_category[j] else position
        points = np.array([position, stated, seen, margin, np.sqrt(square), count])
        table[:, j, : len(kept)] = points[:, kept]
    long_names = {
        "position": "position",
        "predicted": f"predicted {name}",
        "observed": f"observed {name}",
        "margin": "two standard errors of the gap",
        "spread": "errors over the predicted spread",
        "count": "rows",
    }
    return {
        f"profile_{part}": (("feature", "point"), values, {"long_name": long_name})
        for (part, long_name), values in zip(long_names.items(), table, strict=True)
    }
