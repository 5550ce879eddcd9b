"""SciPy's newer distributions, such as `stats.Normal`, as the classic ones that can be saved."""

from typing import Any

import numpy as np
from scipy import stats


def as_frozen(variable: Any) -> Any:
    """The frozen distribution that equals a random variable."""
    name, inner = str(variable).partition("(")[0], getattr(variable, "_dist", None)
    if type(variable).__name__ == "ShiftedScaledDistribution" and np.all(variable.scale > 0):
        frozen = as_frozen(inner)
        loc = variable.loc + variable.scale * frozen.kwds.get("loc", 0)
        scale = variable.scale * frozen.kwds.get("scale", 1)
        return frozen.dist(**frozen.kwds | {"loc": loc, "scale": scale})
    if name in ("exp", "truncate") and isinstance(inner, stats.Normal):
        mean, std = inner.mean(), inner.standard_deviation()
        if name == "exp":
            return stats.lognorm(s=std, scale=np.exp(mean))
        low, high = ((end - mean) / std for end in variable.support())
        return stats.truncnorm(a=low, b=high, loc=mean, scale=std)
    if isinstance(variable, stats.Normal):
        return stats.norm(loc=variable.mean(), scale=variable.standard_deviation())
    if isinstance(variable, stats.Uniform):
        return stats.uniform(loc=variable.a, scale=variable.b - variable.a)
    printed = stats._distribution_infrastructure._distribution_names | {"binom": "Binomial"}
    classic = next((old for old, new in printed.items() if new == name), name.lower())
    family = getattr(stats, classic, None)
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        raise TypeError(
            f"frozen must be one of SciPy's named distributions, but this "
            f"{type(variable).__name__} is none, so it could not be saved. Pass its icdf at some "
            "levels to tk.Quantiles, or its draws to tk.Ensemble."
        )
    return family(**{shape: getattr(variable, shape) for shape in shape_names(family)})


def shape_names(family: Any) -> list[str]:
    return (family.shapes or "").replace(",", " ").split()
