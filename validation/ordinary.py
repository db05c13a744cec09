"""Ordinary studies of many kinds, by plain NumPy and SciPy. Nothing here comes from jmreport."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

Floats = NDArray[np.float64]

FAMILIES = (
    *("gaussian", "student_t", "gamma", "beta", "bernoulli", "binomial", "ordinal", "poisson"),
    *("negative_binomial", "zero_inflated_poisson", "zero_inflated_negative_binomial"),
)
BASELINES = ("weibull", "exponential", "piecewise", "spline")
ASSOCIATIONS = ("value", "slope", "value slope", "area", "random_effects")
UNITS_A_YEAR = {"years": 1.0, "months": 12.0, "days": 365.25}
ALPHA = 0.6


@dataclass(frozen=True)
class Origin:
    """All in years. The hazard is Weibull from `onset`, and nothing before it."""

    enrolment: tuple[float, float]
    shape: float
    scale: float
    years_a_step: float = 1.0
    """The marker's slopes are for this many years."""
    onset: float = 0.0
    has_entry: bool = True


ORIGINS = {
    "randomization": Origin((0, 0), 1.2, 9, has_entry=False),
    "diagnosis": Origin((0, 3), 1.2, 10),
    "late events": Origin((0, 0), 1.0, 5, onset=3, has_entry=False),
    "birth": Origin((65, 85), 7, 88, years_a_step=5),
    "birth, entry ignored": Origin((65, 85), 7, 88, years_a_step=5, has_entry=False),
}


@dataclass(frozen=True)
class Design:
    origin: str = "birth"
    unit: str = "years"
    family: str = "gaussian"
    baseline: str = "weibull"
    association: str = "value"
    random_slope: bool = True
    subjects: int = 300

    @staticmethod
    def drawn(rng: np.random.Generator) -> Design:
        """Half have a gaussian marker, as is usual."""

        def pick(choices: Any) -> Any:
            return list(choices)[rng.integers(len(choices))]

        association = pick(ASSOCIATIONS)
        return Design(
            pick(ORIGINS),
            pick(UNITS_A_YEAR),
            pick(FAMILIES) if rng.random() < 0.5 else "gaussian",
            pick(BASELINES),
            association,
            "slope" in association or rng.random() < 0.5,
            pick((60, 150, 300, 600)),
        )

    @property
    def spec(self) -> dict[str, Any]:
        random = "~ t" if self.random_slope else "~ 1"
        endpoint = {"family": self.family, "formula": "y ~ t", "random": random}
        own = {"binomial": {"trials": "trials"}, "ordinal": {"levels": [0, 1, 2]}}
        event = {"status": [1], "formula": "~ arm", "baseline": self.baseline}
        event["association"] = {"y": self.association.split()}
        survival = {"time": "end", "status": "died", "censored": [0], "events": {"death": event}}
        return {
            "jmreport": 1,
            "study": {"id": "ordinary", "title": "A simulated study", "version": "1"},
            "seeds": {"master": 0},
            "data": {
                "subjects": {"file": "subjects.csv", "id": "id"},
                "visits": {"file": "visits.csv", "id": "id", "time": "t"},
            },
            "endpoints": {"y": endpoint | own.get(self.family, {})},
            "survival": survival | ({"entry": "entry"} if ORIGINS[self.origin].has_entry else {}),
        }

    def tables(self, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
        """Those who are event-free at enrolment are seen yearly, for five to eight years."""
        origin, n = ORIGINS[self.origin], 4 * self.subjects
        level, arm = rng.normal(0, 0.9, n), rng.integers(0, 2, n)
        rise = (0.15 + self.random_slope * rng.normal(0, 0.25, n)) / origin.years_a_step
        entry, centre = rng.uniform(*origin.enrolment, n), np.mean(origin.enrolment)
        death = self._event_times(level, rise, arm, rng)
        end = np.minimum(death, entry + rng.uniform(5, 8, n))
        kept = np.flatnonzero(death > entry)[: self.subjects]
        times = entry[kept, None] + np.arange(8.0)
        row, visit = np.nonzero(times <= end[kept, None])
        who, t, unit = kept[row], times[row, visit], UNITS_A_YEAR[self.unit]
        y = _responses(self.family, level[who] + rise[who] * (t - centre), rng)
        subjects = {"id": range(n), "arm": arm, "entry": unit * entry, "end": unit * end}
        return {
            "subjects": pd.DataFrame(subjects | {"died": 1 * (death == end)}).iloc[kept],
            "visits": pd.DataFrame({"id": who, "t": unit * t, "y": y, "trials": 8}),
        }

    def _event_times(
        self, level: Floats, rise: Floats, arm: NDArray[np.int64], rng: np.random.Generator
    ) -> Floats:
        origin = ORIGINS[self.origin]
        grid = np.linspace(0, origin.enrolment[1] + 8, 801)
        t, centre = (grid[1:] + grid[:-1]) / 2, np.mean(origin.enrolment)
        level, rise = level[:, None], rise[:, None]
        terms = {
            "value": level + rise * (t - centre),
            "slope": 2 * origin.years_a_step * rise + 0 * t,
            "area": (level + rise * (t / 2 - centre)) * t / (centre + 4) / origin.years_a_step,
            "random_effects": level + 0 * t,
        }
        log = ALPHA * sum(terms[form] for form in self.association.split()) - 0.4 * arm[:, None]
        baseline = np.diff((np.maximum(grid - origin.onset, 0) / origin.scale) ** origin.shape)
        pairs = zip(
            rng.exponential(size=len(arm)), np.cumsum(baseline * np.exp(log), 1), strict=True
        )
        return np.array([np.interp(e, np.append(0, own), grid, right=np.inf) for e, own in pairs])


def _responses(family: str, eta: Floats, rng: np.random.Generator) -> Floats:
    n, chance, mean = len(eta), special.expit(eta), np.exp(0.7 + eta)
    if family.endswith("negative_binomial"):
        mean = mean * rng.gamma(3, 1 / 3, n)
    draws = {
        "gaussian": lambda: eta + 0.4 * rng.standard_normal(n),
        "student_t": lambda: eta + 0.4 * rng.standard_t(4, n),
        "gamma": lambda: rng.gamma(5, mean / 5),
        "beta": lambda: rng.beta(20 * chance, 20 * (1 - chance)).clip(1e-6, 1 - 1e-6),
        "bernoulli": lambda: rng.binomial(1, chance),
        "binomial": lambda: rng.binomial(8, chance),
        "ordinal": lambda: np.digitize(eta + rng.logistic(size=n), [-0.5, 1.2]),
    }
    y = draws.get(family, lambda: rng.poisson(mean))()
    return np.asarray(y * (rng.random(n) > 0.2 * family.startswith("zero_inflated")), float)
