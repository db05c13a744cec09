"""Adjustment over the whole report: min-p within shared replicates, and Bonferroni across them."""

from collections.abc import Sequence

from jmreport.checks.reference.ranking import adjust
from jmreport.checks.reference.verdicts import Judged
from jmreport.results.checks import CheckResult, Multiplicity, Statistic, at_most


def _replicate_set(check: CheckResult) -> tuple[str, str, int]:
    return check.reference, check.follow_up, check.replicates


def adjusted_within(
    plans: dict[str, CheckResult], judged: dict[str, list[Judged]]
) -> list[CheckResult]:
    """The first step, among the statistics that have the same replicates and a verdict."""
    statistics = {name: [one.statistic for one in found] for name, found in judged.items()}
    for shared in set(map(_replicate_set, plans.values())):
        family = {
            (name, k): (one.ranking, one.defined)
            for name, found in judged.items()
            for k, one in enumerate(found)
            if _replicate_set(plans[name]) == shared
            and one.ranking is not None
            and one.statistic.reason in (None, "fit_on_boundary")
        }
        for (name, k), p in zip(family, adjust(list(family.values()), shared[-1] + 1), strict=True):
            statistics[name][k] = statistics[name][k].model_copy(update={"p_adjusted": p})
    return [
        plan.model_copy(update={"statistics": tuple(statistics[name])})
        for name, plan in plans.items()
    ]


def adjusted_across(checks: Sequence[CheckResult]) -> list[CheckResult]:
    """The second step, after which it is known whether the observation process has failed."""
    groups = _groups(checks)

    def widened(each: Statistic) -> Statistic:
        if each.p_adjusted is None or each.p_value is None:
            return each
        return each.model_copy(
            update={"p_adjusted": min(max(groups * each.p_adjusted, each.p_value), 1.0)}
        )

    checks = [
        c.model_copy(update={"statistics": tuple(map(widened, c.statistics))}) for c in checks
    ]
    fails = any(c.holds(each) for c in checks if c.kind == "dropout" for each in c.statistics)
    return [c.model_copy(update={"in_doubt": fails and c.rests_on_visits}) for c in checks]


def multiplicity(checks: Sequence[CheckResult]) -> Multiplicity:
    every = [(check, each) for check in checks for each in check.statistics]
    groups = _groups(checks)
    able = [(check, each) for check, each in every if each.p_adjusted is not None]
    few = (c.id for c, _ in able if groups / (c.replicates + 1) > at_most(1 - c.level))
    return Multiplicity(
        statistics=len(every),
        flagged=sum(check.count("flagged") for check in checks),
        inconclusive=sum(check.count("inconclusive") for check in checks),
        expected_by_chance=round(sum(1 - check.level for check, _ in able), 10),
        flagged_after_adjustment=sum(check.holds(each) for check, each in able),
        groups=groups,
        out_of_reach=tuple(dict.fromkeys(few)),
    )


def _groups(checks: Sequence[CheckResult]) -> int:
    return len(
        {_replicate_set(c) for c in checks for s in c.statistics if s.p_adjusted is not None}
    )
