"""A log-likelihood that is precise enough to be subtracted from another."""

from jmreport.inference.fit import Fit
from jmreport.model.quadrature.rules import Rule
from jmreport.results.answer.alternatives import DIFFERENCE_TOLERANCE

TOLERANCE = DIFFERENCE_TOLERANCE / 2


def refined_log_likelihood(fit: Fit, tolerance: float = TOLERANCE) -> tuple[float, float]:
    """At the estimates, with its integration error.

    With d[k] the change from one more step in direction k, the value is ℓ + Σ d[k] and its error is
    Σ |d[k]|. The directions with the largest changes are refined and measured again, until that is
    under the tolerance. One that can go no further keeps its last change as its error.
    """
    model, rule = fit.model, fit.rule
    first = model.likelihood(fit.data, rule).evaluate(fit.theta, 0)
    known = {rule.rungs: float(first.log_likelihoods.sum())}

    def at(rule: Rule) -> float:
        if rule.rungs not in known:
            found = model.likelihood(fit.data, rule).evaluate(fit.theta, 0, None, first)
            known[rule.rungs] = float(found.log_likelihoods.sum())
        return known[rule.rungs]

    refined = list(range(len(rule.rungs)))
    errors, changes = dict.fromkeys(refined, float("inf")), dict[int, float]()
    while refined:
        for k in refined:
            if model.within_reach(finer := rule.refined([k])):
                changes[k] = at(finer) - at(rule)
                errors[k] = abs(changes[k])
        refined, left = [], sum(errors.values())
        for k in sorted(changes, key=errors.__getitem__, reverse=True):
            is_rough = not left < tolerance and errors[k] >= tolerance / len(errors)
            if is_rough and model.within_reach(rule.refined([k])):
                rule, left = rule.refined([k]), left - errors[k]
                refined.append(k)
                del changes[k]
    return at(rule) + sum(changes.values()), sum(errors.values())
