"""Whether an estimand is the same quantity under an alternative as under the primary model."""

from typing import NamedTuple

import numpy as np

from jmreport.alternatives.candidate import Candidate
from jmreport.alternatives.fitted import Fitted
from jmreport.model.arrays import Floats
from jmreport.model.parameters.naming import Parameter
from jmreport.results.answer.estimands import EstimandResult, Scale

# Two clocks are one if so many subjects have times that agree so nearly. Visits may scatter about
# their nominal times, and follow-up may be cut short.
AGREEING_SHARE, AGREEMENT = 0.1, 0.05


class _OtherQuantity(Exception):
    """Not even the signs compare. The argument says why."""


class _Relation(NamedTuple):
    scale: Scale
    is_identical: bool = False
    covariates: tuple[str, ...] = ()
    """Those in either response, unless the two are identical."""


def beside_primary(own: EstimandResult, primary: Candidate, other: Fitted) -> EstimandResult:
    """The alternative's estimand, with how it stands to the primary model's."""
    if own.failure:
        return own
    try:
        return own.model_copy(update={"scale": _scale(own, primary, other)})
    except _OtherQuantity as reason:
        return own.model_copy(update={"not_comparable": str(reason)})


def _scale(own: EstimandResult, primary: Candidate, other: Fitted) -> Scale:
    if own.kind == "contrast":
        weighted = (p for p in other.fit.model.parameters if own.weights.get(p.name))
        scales = {_of_parameter(parameter, primary, other) for parameter in weighted}
        if len(scales) > 1 and {scale for scale, _ in scales} != {"same"}:
            raise _OtherQuantity("it changes the scale of only some parameters in the sum")
        return scales.pop()[0]
    if own.kind == "risk" and own.is_count != (own.of in primary.spec.recurrent):
        raise _OtherQuantity(f"{own.of} recurs in only one of the two models")
    if own.kind != "mean" or own.among == "event_free":
        _require_one_clock(primary, other, None)
    if own.kind != "mean":
        return "same"
    relation = _of_response(primary, other, own.of)
    _require_one_clock(primary, other, own.of)
    # A covariate in the response drops out of a difference only if both arms average it alike.
    named = own.treatment.casefold() in relation.covariates
    stays = relation.covariates and (named or own.among == "event_free")
    if not relation.is_identical and (stays or not own.treatment):
        raise _OtherQuantity(f"its mean is of {own.response}, on another scale")
    return relation.scale


def _of_parameter(parameter: Parameter, primary: Candidate, other: Candidate) -> tuple[Scale, str]:
    """Its scale, and what that is the scale of."""
    link = parameter.association
    endpoint = link.endpoint if link else parameter.part
    timed = [c.with_time for c in other.hazards if c.name == parameter.part]
    if (link and link.lag) or (link.by if link else parameter.term) in sum(timed, ()):
        _require_one_clock(primary, other, None)
    if endpoint not in other.spec.endpoints:
        if parameter.role in ("intercept", "baseline"):
            _require_one_clock(primary, other, None)
            own = (c for m in (primary, other) for c in m.hazards if c.name == parameter.part)
            if len({cause.on_gap_time for cause in own}) > 1:
                raise _OtherQuantity(f"{parameter.name} is on gap time in only one of the models")
        return "same", ""
    scale, is_identical, covariates = _of_response(primary, other, endpoint)
    if not link or link.form != "value":
        _require_one_clock(primary, other, endpoint)
    ours, theirs = (m.cohort.endpoints[m.place(endpoint)].family for m in (primary, other))
    one_link = ours.link == theirs.link and bool(ours.n_levels) == bool(theirs.n_levels)
    if is_identical and one_link:
        return "same", ""
    in_response = any(name in parameter.term.casefold() for name in covariates)
    if parameter.role not in ("coefficient", "association") or in_response:
        raise _OtherQuantity(f"{parameter.name} is on another scale")
    if scale == "same" and (link or not (ours.additive and theirs.additive)):
        scale = "increasing"
    return scale, f"{parameter.role} of {endpoint}"


def _of_response(primary: Candidate, other: Candidate, name: str) -> _Relation:
    """`same` is in the same units, as a change from baseline is."""
    if name not in primary.spec.endpoints:
        raise _OtherQuantity(f"it is of another endpoint, {name}")
    models = primary, other
    first, second = (m.cohort.levels.get(name, ()) for m in models)
    if [level for level in first if level in second] != [x for x in second if x in first]:
        raise _OtherQuantity(f"it puts the levels of {name} in another order")
    labels = [m.spec.endpoints[name].response.label for m in models]
    ours, theirs = (m.cohort.raw_responses[m.place(name)].take(m.order(name)) for m in models)
    if "".join(labels[0].split()).casefold() == "".join(labels[1].split()).casefold():
        return _Relation("same", True)
    if not ours.column or ours.column.casefold() != theirs.column.casefold():
        raise _OtherQuantity(f"{labels[1]} is not known to rise or fall with {labels[0]}")
    covariates = tuple(each.casefold() for each in ours.covariates + theirs.covariates)
    if ours.direction != theirs.direction:
        return _Relation("decreasing", False, covariates)
    slopes = ours.slopes, theirs.slopes
    if not np.array_equal(ours.values, theirs.values):
        slopes = ours.slopes[:1], np.append(ours.slopes, theirs.slopes)
    alike = ours.is_column and theirs.is_column and np.allclose(*slopes, rtol=1e-9, atol=0)
    return _Relation("same" if alike else "increasing", False, covariates)


def _require_one_clock(primary: Candidate, other: Candidate, endpoint: str | None) -> None:
    """Of this endpoint's visits, or else of the follow-up."""
    (defined, ours), (redefined, theirs) = (_clock(m, endpoint) for m in (primary, other))
    if defined == redefined or not (ours.size and theirs.size):
        return
    ids = primary.cohort.subject_ids, other.cohort.subject_ids
    _, here, there = np.intersect1d(*ids, return_indices=True)
    ours, theirs = ours[here], theirs[there]
    known = np.isfinite(ours + theirs).any(axis=1)
    agree = np.isclose(theirs, ours, rtol=AGREEMENT, atol=0).any(axis=1)
    if agree.sum() < AGREEING_SHARE * known.sum():
        raise _OtherQuantity("it counts time in another unit, or from another origin")


def _clock(model: Candidate, endpoint: str | None) -> tuple[object, Floats]:
    """How the spec defines these times, and (subjects, 1 or 2) of them: the end of follow-up, or
    the first and last visit after time 0."""
    data, survival = model.cohort.dataset, model.spec.survival
    if endpoint is None:
        if survival is None or data.follow_up is None:
            return None, np.empty(0)
        return (survival.data and survival.data.file, survival.time), data.follow_up.time[:, None]
    source, rows = model.spec.endpoints[endpoint].data, data.measurements[model.place(endpoint)]
    times, later = np.full((len(data), 2), np.nan), rows.time > 0
    np.fmin.at(times[:, 0], rows.unit[later], rows.time[later])
    np.fmax.at(times[:, 1], rows.unit[later], rows.time[later])
    return source and (source.file, source.time), times
