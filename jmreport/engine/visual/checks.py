"""The data beside the model: the replicates' bands, the fitted values and the random effects."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr

from jmreport.checks.base import thinned_rows
from jmreport.checks.visual.bands import Summaries
from jmreport.checks.visual.endpoints import PERCENTILES
from jmreport.checks.visual.groups import FEWEST, FEWEST_COUNTED, Arms, even_cuts, merged
from jmreport.checks.visual.scales import Scale
from jmreport.failures import Failure, attempt
from jmreport.inference.fit import Fit
from jmreport.inference.study import Study
from jmreport.inference.summaries import binned_sums
from jmreport.model.arrays import Floats
from jmreport.model.likelihood.posterior_means import effects_given_data
from jmreport.model.protocol import Scheme
from jmreport.results.visual.checks import Agreement, Bands, Lack, Shrinkage, VisualChecks

POINTS = 600
EFFECT_BINS, EFFECT_REACH = 16, 3.0


def visual_checks(
    study: Study, summaries: Summaries | Failure, bands: Bands | None
) -> VisualChecks | None:
    if study.fit.failure is not None:
        return None
    if isinstance(summaries, Failure):
        return VisualChecks(failure=summaries.cause)
    found = attempt(lambda: _checks(study, summaries, bands))
    return VisualChecks(failure=found.cause) if isinstance(found, Failure) else found


def _checks(study: Study, summaries: Summaries, bands: Bands | None) -> VisualChecks:
    fit, arms, lack = study.fit, summaries.arms, _lack(study, bands)
    effects = effects_given_data(fit.model.structure, fit.theta, fit.data, fit.subject_rule)
    usable = bands is not None and bands.level is not None and lack in (None, "events_held")
    numbers = iter(summaries.beside(fit.data, bands)) if usable else None
    endpoints, events = (
        [part.record(fit.data, next(numbers)) for part in parts] if numbers else []
        for parts in (summaries.endpoints, summaries.events)
    )
    return VisualChecks.model_validate(
        {
            "lack": lack,
            "endpoints": endpoints,
            "events": [] if lack else events,
            "agreements": [
                found
                for each in summaries.endpoints
                for found in _agreements(fit, each.scale, arms, effects)
            ],
            "effects": list(_shrinkages(fit, arms, effects)),
        }
        | (bands.model_dump(exclude={"lower", "median", "upper"}) if bands else {})
    )


def _lack(study: Study, bands: Bands | None) -> Lack | None:
    if bands is None or not bands.replicates:
        return "no_replicates"
    if bands.level is None:
        return None if bands.failure else "too_few_replicates"
    if bands.reference == "posterior" and not (study.posterior and study.posterior.mixed):
        return "chain_not_mixed"
    held = bands.follow_up == Scheme.HELD and study.fit.data.follow_up is not None
    return "events_held" if held else None


def _agreements(fit: Fit, scale: Scale, arms: Arms, effects: Floats) -> Iterator[Agreement]:
    endpoint, rows = fit.model.structure.endpoints[scale.place], fit.data.measurements[scale.place]
    observed = scale.per_trial(rows.y, rows.unit, rows)
    givens: list[Floats | None] = [effects] if endpoint.trajectory.random_names else []
    # With large effects on a logit, the chance at b = 0 is far from any group's share.
    if not (givens and scale.is_categorical):
        givens.insert(0, None)
    for given in givens:
        eta = endpoint.predictor(fit.theta, fit.data, rows, given)
        mean = endpoint.family_of(fit.data, rows).mean(eta, fit.theta[endpoint.ancillary])
        fitted = scale.per_trial(mean, rows.unit, rows)
        if (cuts := arms.filled(even_cuts(fitted), fitted, rows.unit)) is None:
            return
        bins, both = np.searchsorted(cuts, fitted), np.array([fitted, observed])
        groups = scale.shown(binned_sums(bins, len(cuts) + 1, both) / np.bincount(bins))
        single = not (arms.aggregate or scale.is_categorical)
        points = scale.shown(
            both[:, thinned_rows(fitted, observed, POINTS)] if single else both[:, :0]
        )
        yield Agreement(
            endpoint=endpoint.name,
            scale=scale.label,
            transformed=scale.inverse is not None,
            given="covariates" if given is None else "effects",
            fitted=tuple(points[0]),
            observed=tuple(points[1]),
            thinned=single and points.shape[1] < len(rows),
            group_fitted=tuple(groups[0]),
            group_observed=tuple(groups[1]),
            usual=tuple(scale.shown(np.percentile(observed, PERCENTILES[::2]))),
        )


def _shrinkages(fit: Fit, arms: Arms, effects: Floats) -> Iterator[Shrinkage]:
    covariance = fit.model.structure.covariance
    sds = np.linalg.norm(covariance.to_reported @ covariance.factor(fit.theta), axis=1)
    at_zero = {each.parameter for each in fit.boundaries if each.kind == "zero_variance"}
    all_means = covariance.to_reported @ effects.T
    for name, sd, means in zip(covariance.sds, sds, all_means, strict=True):
        spread = means.std(ddof=min(1, len(means) - 1))
        shrinkage = None if name.name in at_zero or not sd > 0 else 1 - spread / sd
        found = Shrinkage(
            part=name.part, term=name.term, sd=sd, sd_of_means=spread, shrinkage=shrinkage
        )
        if shrinkage is None or (arms.aggregate and len(means) < FEWEST):
            yield found
            continue
        reach = max(EFFECT_REACH * sd, 0 if arms.aggregate else np.abs(means).max())
        cuts = np.linspace(-reach, reach, EFFECT_BINS + 1)[1:-1]
        if arms.aggregate:
            beyond = cuts[(cuts < means.min()) | (cuts >= means.max())]
            cuts = np.union1d(beyond, merged(cuts, means, fit.data.subjects, FEWEST_COUNTED))
        # The outer bins take in the tails.
        histogram = {
            "edges": (-reach, *cuts, reach),
            "subjects": np.bincount(np.searchsorted(cuts, means), None, len(cuts) + 1).tolist(),
            "expected": len(means) * np.diff(ndtr(cuts / sd), prepend=0, append=1),
        }
        yield Shrinkage.model_validate(dict(found) | histogram)
