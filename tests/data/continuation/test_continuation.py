"""Columns that change over time must go on changing where a simulation outlives its subject."""

import numpy as np
import pytest

from jmreport.data.continuation.spells import NONE, choose_spells
from jmreport.engine import plan
from jmreport.model.protocol import Scheme
from tests.studies import own_study


def test_a_crossover_goes_on_past_a_subjects_own_follow_up(tmp_path):
    rng = np.random.default_rng(0)
    time, order = np.minimum(rng.exponential(4, 150), 5.5), np.arange(150) % 2
    who, t = np.nonzero(time[:, None] >= np.arange(6))
    active = 1 * ((t >= 3) == order[who])
    y = rng.normal(size=150)[who] + active + rng.normal(size=len(t))
    spec = own_study(
        tmp_path,
        {
            "subjects": {"id": range(150), "time": time, "died": 1 * (time < 5.5)},
            "visits": {"id": who, "t": t, "active": active, "y": y},
        },
        endpoints={"y": {"family": "gaussian", "formula": "y ~ active", "random": "~ 1"}},
        survival={"time": "time", "status": "died", "censored": 0, "events": {"e": {"status": 1}}},
    )
    study = plan(spec).fitted()
    fit, rows = study.fit, study.simulated(study.fit.theta, Scheme.SIMULATED, rng).measurements[0]
    assert np.sum(rows.time > time[rows.unit]) > 50
    design = fit.model.structure.endpoints[0].source.trajectory.design(rows.unit, rows.time)
    np.testing.assert_array_equal(design.fixed[:, 1], (rows.time >= 3) == order[rows.unit])


@pytest.mark.parametrize("seed", range(5))
def test_a_chosen_spell_holds_its_moment_whenever_one_does(seed):
    rng = np.random.default_rng(seed)
    keys, starts = rng.integers(3, size=30), rng.integers(8, size=30).astype(float)
    stops = starts + rng.integers(1, 3, 30)
    wanted, moments = rng.integers(4, size=200), rng.integers(10, size=200).astype(float)
    holds = (keys == wanted[:, None]) & (starts <= moments[:, None]) & (moments[:, None] < stops)
    chosen = choose_spells(keys, starts, stops, wanted, moments)
    np.testing.assert_array_equal(chosen != NONE, holds.any(axis=1))
    assert holds[np.arange(200), chosen][chosen != NONE].all()
