"""Which flags a repair clears.

The repaired model's statistic is set against the band that the prespecified model's replicates
gave. Residuals and centred statistics have much the same law under any model that is right, so this
costs one data set where new replicates would cost hundreds.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from jmreport.alternatives.fitted import Fitted
from jmreport.checks.base import Value
from jmreport.checks.planning import plan_checks
from jmreport.checks.reference.simulation import measure
from jmreport.checks.sample import Sample
from jmreport.inference.study import Study
from jmreport.results.answer.repairs import Flag
from jmreport.results.checks import Statistic
from jmreport.seeds import OBSERVED
from jmreport.spec import Spec
from jmreport.spec.syntax.expression import names_in, parse_statistic


def discrepancies_of(spec: Spec, endpoint: str) -> list[str]:
    """The ids of those that read this endpoint, and so hold only on its present scale."""
    each = spec.discrepancies.items()
    return [
        f"discrepancies.{n}" for n, d in each if endpoint in names_in(parse_statistic(d.statistic))
    ]


def cleared(flags: dict[Flag, Statistic], study: Study, repaired: Fitted) -> Iterator[Flag]:
    """`study` is the prespecified one, whose seeds serve again."""
    checks, visits = plan_checks(repaired.spec, repaired.cohort)
    study = replace(study, cohort=repaired.cohort, fit=repaired.fit, visits=visits, posterior=None)
    sample = Sample(study, repaired.fit.data, repaired.fit.theta, OBSERVED)
    wanted = {flag.check for flag in flags}
    values = {c.plan.id: measure(c, sample) for c in checks if c.plan.id in wanted}
    for flag, statistic in flags.items():
        value = values.get(flag.check, {}).get(flag.label)
        # No check looks for a term that the model has.
        if value is None or value.matched or _is_within(value, statistic):
            yield flag


def _is_within(value: Value, flagged: Statistic) -> bool:
    band = flagged.curve or flagged
    lower, upper, expected = (np.array(x, float) for x in (band.lower, band.upper, band.expected))
    own = value.values if value.expectation is None else value.centred + expected
    return own.size == lower.size and bool(np.all((lower <= own) & (own <= upper)))
