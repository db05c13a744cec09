"""Cases put through the seams of the model as arrays, and worked by hand."""

from dataclasses import dataclass

import numpy as np
import pytest

from jmreport.inference.fitting import fit
from jmreport.inference.refit import refitted
from jmreport.model.dataset import Dataset, FollowUp, Occurrences
from jmreport.model.design import Cause, HazardColumns
from jmreport.model.joint import JointModel
from jmreport.model.parameters.structure import Structure
from jmreport.model.protocol import Scheme
from tests.arrays import small_study


@dataclass(frozen=True)
class Switching:
    """A covariate that turns from 0 to 1 at each subject's own time, and modifies every link."""

    when: np.ndarray
    links: int = 0

    @property
    def breaks(self):
        return self.when[:, None]

    def at(self, subjects, times):
        on = (times >= self.when[subjects, None])[:, :, None].astype(float)
        return HazardColumns(on, 0 * times, np.repeat(1 + on, self.links, axis=2))


def fitted(design, follow_up):
    data = Dataset(np.arange(len(follow_up.time)), (), follow_up)
    cause = Cause("e", "exponential", ("x",), design, ())
    return fit(JointModel(Structure.of((), (cause,), data, True)), data)


def two_rates(events, exposure):
    """The estimates and standard errors of a Poisson comparison."""
    rates = np.log(np.divide(events, exposure))
    return [rates[0], rates[1] - rates[0]], np.sqrt(np.cumsum(1 / np.array(events)))


def test_a_covariate_that_switches_gives_the_ratio_of_two_rates():
    rng = np.random.default_rng(0)
    when, time = rng.uniform(0, 2, 300), rng.exponential(2, 300)
    found = fitted(Switching(when), FollowUp(0 * time, time, np.zeros(300, np.intp)))
    before = np.minimum(time, when).sum()
    estimates, errors = two_rates(
        [sum(time < when), sum(time > when)], [before, time.sum() - before]
    )
    np.testing.assert_allclose(found.estimates, estimates, atol=1e-4)
    np.testing.assert_allclose(found.standard_errors, errors, rtol=2e-3)
    with pytest.raises(ValueError, match="fixed at baseline"):
        _ = found.model.structure.causes[0].source.steady


def test_simulated_events_follow_a_covariate_that_switches():
    time = np.full(4000, 3.0)
    follow_up = FollowUp(0 * time, time, np.zeros(4000, np.intp))
    data, rng = Dataset(np.arange(4000), (), follow_up), np.random.default_rng(0)
    cause = Cause("e", "exponential", ("x",), Switching(np.tile([1.0, 2.0], 2000)), ())
    model = JointModel(Structure.of((), (cause,), data, True))
    theta = model.internal({"e.Intercept": np.log(0.1), "e.x": np.log(5)})
    drawn = model.courses(theta, data, model.start(data)[1], Scheme.SIMULATED, 1, rng).followed(
        time, rng
    )
    surviving = drawn.censored.reshape(-1, 2).mean(axis=0)
    np.testing.assert_allclose(surviving, np.exp([-0.1 - 1.0, -0.2 - 0.5]), atol=0.035)


def test_an_occurrence_within_an_interval_is_never_taken_as_exact():
    with pytest.raises(ValueError, match="exact event times"):
        _ = Occurrences(np.array([0]), np.array([1.0]), np.array([2.0])).exact_times


def test_a_refit_completes_itself_with_the_information_of_its_own_data():
    model, data = small_study(["gaussian"], n=120)
    half = data.take(np.arange(60))
    completed, afresh = refitted(fit(model, data), half).as_fit(), fit(model, half)
    np.testing.assert_allclose(completed.standard_errors, afresh.standard_errors, rtol=0.02)
