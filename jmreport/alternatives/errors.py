"""Whether one endpoint's serial correlation and spread are a special case of another's."""

import numpy as np

from jmreport.alternatives.fitted import Fitted, NoTest, not_nested
from jmreport.alternatives.spaces import Predictors
from jmreport.model.arrays import Floats
from jmreport.model.dataset import Measurements
from jmreport.model.parameters.naming import names_of

_GROWING = ("none", "exponential", "exponential_with_noise")


def absorbed_by_unstructured(small: Fitted, large: Fitted, name: str) -> bool:
    """Whether only the larger model is unstructured, and so holds the smaller's random effects,
    serial correlation and spread. Raises NoTest if it is, but cannot hold them."""
    ours, theirs = (model.spec.endpoints[name] for model in (small, large))
    if theirs.serial != "unstructured" or ours.serial == "unstructured":
        return False
    rows, endpoint = small.fit.data.measurements[small.place(name)], small.endpoint(name)
    columns = endpoint.source.trajectory.design(rows.unit, rows.time).random
    columns = np.hstack([columns, _spread_columns(small, name, rows)])
    _, first, visit = np.unique(rows.time, return_index=True, return_inverse=True)
    shared = small.n_with_effects > 1 and small.spec.dependence == "correlated"
    shared = bool(ours.random) and (shared or bool(small.associations_with(name)))
    if shared or not np.allclose(columns, columns[first][visit]):
        raise not_nested(f"the covariance of {name}")
    if small.fit.boundaries:
        raise NoTest(
            "the smaller model is itself on a boundary, so the null distribution is unknown"
        )
    return True


def error_limits(small: Fitted, large: Fitted, name: str) -> int:
    """How many parameters of the larger model's errors are on their boundary where they are the
    smaller's. Raises NoTest."""
    rows = small.fit.data.measurements[small.place(name)]
    _require_spread_within(small, large, name, rows)
    ours, theirs = (model.spec.endpoints[name].serial for model in (small, large))
    if ours == theirs:
        return 0
    if not {ours, theirs} <= set(_GROWING) or _GROWING.index(ours) > _GROWING.index(theirs):
        raise not_nested(f"the serial correlation of {name}")
    if (ours, theirs) == ("none", "exponential_with_noise"):
        raise NoTest(
            f"without serial correlation, the noise of {name} is not identified, so the null "
            "distribution is unknown"
        )
    gaps = np.diff(rows.time)[np.diff(rows.unit) == 0]
    if ours == "none" and np.quantile(gaps, 0.1) > 2 * gaps.min():
        raise NoTest(
            f"a faint correlation of {name} would show only in its few closest visits, so the null "
            "distribution is unknown"
        )
    return 1


def _require_spread_within(small: Fitted, large: Fitted, name: str, rows: Measurements) -> None:
    if not any(model.spec.endpoints[name].has_spread for model in (small, large)):
        return
    if not any(each.scale for each in small.endpoint(name).family.parameters):
        raise NoTest(
            f"without overdispersion, the spread of {name} is not identified, so the null "
            "distribution is unknown"
        )
    ours, theirs = (
        Predictors.of(
            _spread_columns(model, name, rows),
            names_of(each for each in model.endpoint(name).parameters if each.of_spread),
            model.spec.fixed,
        )
        for model in (small, large)
    )
    scales = (f"{name}.{own.name}" for own in large.endpoint(name).family.parameters if own.scale)
    if large.spec.fixed.keys().isdisjoint(scales):
        theirs = theirs.beside(np.ones(len(rows)))
    if not ours.within(theirs):
        raise not_nested(f"the spread of {name}")


def _spread_columns(model: Fitted, name: str, rows: Measurements) -> Floats:
    spread = model.endpoint(name).source.spread
    return spread(rows.unit, rows.time) if spread else np.empty((len(rows), 0))
