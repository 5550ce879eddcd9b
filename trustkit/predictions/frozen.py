"""A user's SciPy distribution, read as a named family and its parameters, which can be saved."""

from typing import Any

import numpy as np
from scipy import stats

from trustkit.inputs.arrays import as_floats, drop_single_column, per_row
from trustkit.predictions.warping import Warped
from trustkit.support.checks import require_numbers

QUARTILES = np.array([0.25, 0.5, 0.75])  # they exist where moments do not


def as_frozen(given: Any) -> Any:
    """A frozen distribution of one of SciPy's own families, or of a warped one."""
    is_random_variable = hasattr(type(given), "icdf")
    frozen = _from_random_variable(given) if is_random_variable else given
    family = getattr(frozen, "dist", None)
    namesake = getattr(stats, getattr(family, "name", None) or "", None)
    is_scipys = namesake is not None and type(namesake) is type(family)
    if not (is_scipys or isinstance(family, Warped)):
        raise TypeError(
            "frozen must be one of scipy.stats' own distributions, called with its parameters, "
            f"such as stats.poisson(rates), but is a {type(frozen).__name__}. "
            "For any other, pass draws to tk.Ensemble."
        )
    return frozen


def parameters_of(frozen: Any) -> dict[str, Any]:
    """Its arguments by name, as the user gave them."""
    names = [*_shape_names(frozen.dist), "loc", "scale"]
    return dict(zip(names, frozen.args, strict=False)) | frozen.kwds


def read_parameters(family: Any, given: dict[str, Any], nan_policy: str) -> dict[str, np.ndarray]:
    """Each parameter with shape (row,). An infinite one is missing, unless the family allows it."""
    arrays = {name: drop_single_column(as_floats(given[name], name)) for name in given}
    n_rows = max((len(array) for array in arrays.values() if array.ndim), default=0)
    if n_rows == 0:
        raise ValueError(
            "frozen must have a parameter with one value per row, but all are single numbers. "
            "Repeat one with np.full(n, value)."
        )
    arrays = {name: per_row(array, name, (n_rows,)) for name, array in arrays.items()}
    is_usable = _is_usable_despite_infinity(family, arrays)
    for name, array in arrays.items():
        require_numbers(np.where(is_usable, 0, array), name, nan_policy)
        array[np.isinf(array) & ~is_usable] = np.nan
    return arrays


def _is_usable_despite_infinity(family: Any, arrays: dict[str, np.ndarray]) -> np.ndarray:
    """The rows with an infinite parameter that still leaves a distribution."""
    has_infinity = np.logical_or.reduce([np.isinf(array) for array in arrays.values()])
    parameters = {name: array[has_infinity] for name, array in arrays.items()}
    with np.errstate(all="ignore"):
        quartiles = family.ppf(QUARTILES[:, None], **parameters)
    is_usable = np.zeros(len(has_infinity), dtype=bool)
    is_usable[has_infinity] = np.isfinite(quartiles).all(axis=0)
    return is_usable


def _from_random_variable(variable: Any) -> Any:
    """The frozen distribution that equals one of SciPy's newer ones, such as `stats.Normal`."""
    # SciPy tells a family, or a transformation such as exp, only by how it prints it.
    name, _, _ = str(variable).partition("(")
    inner = getattr(variable, "_dist", None)
    if type(variable).__name__ == "ShiftedScaledDistribution" and np.all(variable.scale > 0):
        frozen = _from_random_variable(inner)
        loc = variable.loc + variable.scale * frozen.kwds.get("loc", 0)
        scale = variable.scale * frozen.kwds.get("scale", 1)
        return frozen.dist(**frozen.kwds | {"loc": loc, "scale": scale})
    if name == "exp" and isinstance(inner, stats.Normal):
        return stats.lognorm(s=inner.standard_deviation(), scale=np.exp(inner.mean()))
    if name == "truncate" and isinstance(inner, stats.Normal):
        mean = inner.mean()
        std = inner.standard_deviation()
        low, high = variable.support()
        return stats.truncnorm(a=(low - mean) / std, b=(high - mean) / std, loc=mean, scale=std)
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
    return family(**{shape: getattr(variable, shape) for shape in _shape_names(family)})


def _shape_names(family: Any) -> list[str]:
    return (family.shapes or "").replace(",", " ").split()
