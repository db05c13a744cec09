"""What the observation process found, as the results hold it."""

from collections.abc import Iterator

import numpy as np

from jmreport.inference.study import Study
from jmreport.inference.summaries import midranks
from jmreport.model.observation.event_visits import at_events
from jmreport.model.observation.fitted import FittedProcess
from jmreport.model.observation.looks import Looks
from jmreport.model.observation.past import ASPECTS, COUNT
from jmreport.results.observation import DependenceRecord, LooksRecord, ObservationRecord

GROUPS = 5


def observation_record(study: Study) -> ObservationRecord | None:
    if study.visits is None:
        return None
    data = study.fit.data
    pairs = zip(study.cohort.endpoints, data.measurements, strict=True)
    units = {unit for e, rows in pairs for unit in rows.unit[at_events(e, rows, data.follow_up)]}
    return ObservationRecord(
        p_value=study.visits.p_value,
        dependences=tuple(_dependences(study, study.visits)) if study.visits.dependences else (),
        visits_at_events=len(units),
    )


def looks_record(study: Study) -> LooksRecord | None:
    endpoints = study.cohort.endpoints
    if (looks := Looks.of(endpoints, study.cohort.causes, study.fit.data)) is None:
        return None
    return LooksRecord(
        made="visits" if looks.at_every_visit else "schedule",
        endpoints=tuple(endpoints[j].name for j in looks.endpoints),
        groups=int(looks.groups.max()) + 1,
    )


def _dependences(study: Study, process: FittedProcess) -> Iterator[DependenceRecord]:
    decisions = process.decisions.made_in(study.fit.data)
    names = [e.name for e in study.cohort.endpoints]
    for each in sorted(process.dependences, key=lambda each: each.p_value):
        decision, model = decisions[each.decision], process.models[each.decision]
        chances = model.chances(decision.choices.strata, decision.choices.features)
        is_open = (chances[:, each.option] > 0) & (chances[:, each.option] < 1)
        is_open &= decision.known[:, each.endpoint, COUNT] > (ASPECTS[each.aspect] != "last")
        x = decision.known[is_open, each.endpoint, each.aspect]
        groups = np.unique((midranks(x) * GROUPS).astype(np.intp), return_inverse=True)[1]
        sizes = np.bincount(groups)
        observed, fitted = (
            np.bincount(groups, shares[is_open, each.option]) / sizes
            for shares in (decision.choices.made(chances), chances)
        )
        yield DependenceRecord(
            decision=decision.options[each.option],
            cell="" if decision.cell is None else names[decision.cell],
            endpoint=names[each.endpoint],
            aspect=ASPECTS[each.aspect],
            p_value=each.p_value,
            visits=tuple(sizes.tolist()),
            observed=tuple(observed),
            fitted=tuple(fitted),
        )
