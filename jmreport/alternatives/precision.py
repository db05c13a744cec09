"""A log-likelihood that is precise enough to be subtracted from another."""

from jmreport.inference.fit import Fit
from jmreport.model.quadrature.rules import Rule
from jmreport.results.answer.alternatives import DIFFERENCE_TOLERANCE

TOLERANCE = DIFFERENCE_TOLERANCE / 2


def refined_log_likelihood(fit: Fit, tolerance: float = TOLERANCE) -> tuple[float, float]:
    """At the estimates, with its integration error.

    With d[k] the change from one more step in direction k, the value is ℓ + Σ d[k] and its error is
    Σ |d[k]|. Directions are refined until that is under the tolerance. One that can go no further
    keeps its last change as its error.
    """
    model, rule = fit.model, fit.rule
    known: dict[tuple[int, ...], float] = {}

    def at(rule: Rule) -> float:
        if rule.rungs not in known:
            found = model.likelihood(fit.data, rule).evaluate(fit.theta, 0)
            known[rule.rungs] = float(found.log_likelihoods.sum())
        return known[rule.rungs]

    errors = dict.fromkeys(range(len(rule.rungs)), float("inf"))
    while True:
        finer = {k: rule.refined([k]) for k in errors}
        changes = {k: at(each) - at(rule) for k, each in finer.items() if model.within_reach(each)}
        errors |= {k: abs(change) for k, change in changes.items()}
        error, before = sum(errors.values()), rule
        if not error < tolerance:
            for k in sorted(changes, key=errors.__getitem__, reverse=True):
                if errors[k] >= tolerance / len(errors) and model.within_reach(rule.refined([k])):
                    rule = rule.refined([k])
        if rule is before:
            return at(rule) + sum(changes.values()), error
