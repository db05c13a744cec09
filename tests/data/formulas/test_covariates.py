import numpy as np
import pandas as pd

from jmreport.data.formulas.covariates import Steps
from jmreport.data.readers.values import NUMBER


def test_values_are_carried_forward_as_by_pandas_however_uneven_the_visits():
    rng = np.random.default_rng(2)
    subjects = np.repeat(np.arange(7), [1, 2, 0, 3, 64, 65, 300])
    visits = pd.DataFrame({"id": subjects, "t": np.arange(len(subjects)) / 2})
    visits["x"] = rng.normal(size=len(visits))
    asked = pd.MultiIndex.from_product([np.arange(900) / 4, range(7)], names=["t", "id"]).to_frame(
        False
    )
    carried = pd.merge_asof(asked, visits, on="t", by="id").x
    expected = carried.fillna(asked.id.map(visits.groupby("id").x.first()))
    steps = Steps.of(NUMBER, subjects, visits.t.to_numpy(), visits.x.to_numpy(), 7)
    np.testing.assert_array_equal(steps.at(asked.id.to_numpy(), asked.t.to_numpy()), expected)
