"""Each event's risk in a window after a landmark, at the estimates."""

import numpy as np
import pandas as pd

from jmreport.data import Patients
from jmreport.engine.fitted.arguments import refusal
from jmreport.errors import listed, quoted
from jmreport.inference.fit import Fit
from jmreport.predictions.averaging import MOST_NODES, MOST_REFINEMENTS, over_effects
from jmreport.predictions.landmark import Landmark
from jmreport.predictions.running import unpredictable


def event_risks(
    fit: Fit, patients: Patients, time: float, window: float, by_name: bool
) -> pd.DataFrame:
    """Those not at risk are left out, unless they were asked for `by_name`: that is refused."""
    assert fit.data.follow_up is not None
    landmark, ids = Landmark.of(fit, patients, time, window), np.array(patients.subject_ids, object)
    if not len(landmark) or (by_name and len(landmark) < len(patients.chosen)):
        gone = listed(map(quoted, ids[np.setdiff1d(patients.chosen, landmark.subjects)]))
        remedy = "A subject must have entered by the landmark, and be followed beyond it."
        raise refusal("landmark", f"Not at risk at {time:g}: {gone}.", remedy)
    doubts = np.full(len(landmark), "", object)
    for doubt, marked in unpredictable(landmark, patients).items():
        doubts[marked] = doubt
    risks = np.full((len(patients.events), len(landmark)), np.nan)
    if len(sound := np.flatnonzero(doubts == "")):
        rule = fit.rule_within(MOST_NODES, MOST_REFINEMENTS)
        risks[:, sound] = over_effects(landmark.take(sound), fit.theta, rule)[0]
    tables = [
        pd.DataFrame({"subject": ids[landmark.subjects], "event": cause.name}).assign(
            landmark=time,
            window=window,
            risk=risk,
            extrapolated=bool(landmark.stop > fit.data.follow_up.time.max()),
            inconclusive=doubts,
        )
        for cause, risk in zip(patients.events, risks, strict=True)
    ]
    return pd.concat(tables, ignore_index=True)
