"""`jmreport.fit`, and the fitted model that it returns."""

from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from math import log
from pathlib import Path
from typing import Literal

import pandas as pd

from jmreport.data.storage.files import Frames
from jmreport.engine import records
from jmreport.engine.fitted import arguments
from jmreport.engine.fitted.arguments import Subjects, Times, refusal
from jmreport.engine.fitted.means import effect_means, endpoint_means
from jmreport.engine.fitted.risks import event_risks
from jmreport.engine.planning import plan
from jmreport.errors import RunFailed
from jmreport.estimands.running import estimand_results
from jmreport.inference.study import Study
from jmreport.model.observation.fitted import FittedProcess
from jmreport.model.protocol import Boundary, Scheme
from jmreport.parallel import one_core
from jmreport.results.answer.tables import estimands_table
from jmreport.results.overview import ESTIMATE_NUMBERS, html_tables
from jmreport.seeds import Stream
from jmreport.spec import Spec

SHOWN = ["estimate", "se", "se_robust", "lower", "upper", "p_value"]


@dataclass(frozen=True, eq=False)
class Simulated:
    measurements: pd.DataFrame | None
    """None without endpoints."""
    follow_up: pd.DataFrame | None
    """None without a survival part."""
    occurrences: pd.DataFrame | None
    """None without recurrent events."""


def fit(spec: Path | str, data: Frames | None = None) -> FittedModel:
    """Fit the model of a study spec. No check is run, and nothing is written.

    `data` maps a `file` of the spec to a DataFrame that takes its place. A bad spec or data file
    raises InputError, and a fit that fails raises RunFailed.
    """
    planned = plan(spec, data)
    study = planned.fitted()
    if study.fit.failure is not None:
        raise RunFailed(f"The fit failed: {study.fit.failure}.")
    return FittedModel(planned.spec_file.spec, study)


class FittedModel:
    """Everything is in the data's units, and holds the parameters at their estimates."""

    def __init__(self, spec: Spec, study: Study) -> None:
        self._spec, self._study, self._fit = spec, study, study.fit

    @property
    def estimates(self) -> pd.DataFrame:
        """By parameter. The 95% Wald interval and p-value are given where zero means no effect."""
        with one_core():
            rows = [each.model_dump() for each in records.fit_result(self._fit).estimates]
        table = pd.DataFrame(rows).set_index("parameter")
        return table.astype(dict.fromkeys(ESTIMATE_NUMBERS, float))

    @property
    def covariance(self) -> pd.DataFrame:
        """Of the estimates. NaN where it is not known."""
        return records.covariance_table(self._fit).set_index("parameter")

    @property
    def estimands(self) -> pd.DataFrame:
        """The spec's estimands, as in tables/estimands.csv."""
        if not self._spec.estimands:
            raise refusal("estimands", "The spec declares none.", "Add an `estimands` section.")
        with one_core():
            found = estimand_results(self._spec, self._study.cohort, self._fit)
        return estimands_table({"primary": found}).drop(columns="model")

    @property
    def log_likelihood(self) -> float:
        return float(self._fit.log_likelihood)

    @property
    def aic(self) -> float:
        return 2 * self._n_free - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        """With the number of subjects as the sample size."""
        return log(len(self._fit.data)) * self._n_free - 2 * self.log_likelihood

    @property
    def boundaries(self) -> tuple[Boundary, ...]:
        return self._fit.boundaries

    @property
    def random_effects(self) -> pd.DataFrame:
        """By subject, E[b | its measurements and its follow-up]."""
        subjects = pd.Index(self._study.cohort.subject_ids, name="subject")
        names = self._fit.model.structure.covariance.effect_names
        with one_core():
            return pd.DataFrame(effect_means(self._fit), subjects, names)

    @property
    def knots(self) -> pd.DataFrame:
        """Of each `ns` or `bs` term, and each baseline that has knots."""
        rows = [each.model_dump() for each in records.knot_records(self._study.cohort)]
        return pd.DataFrame(rows, columns=["part", "term", "inner", "boundary"])

    @property
    def polynomials(self) -> pd.DataFrame:
        """Of each orthogonal `poly` term, the `coefs` that R's `poly` takes."""
        rows = [each.model_dump() for each in records.polynomial_records(self._study.cohort)]
        return pd.DataFrame(rows, columns=["part", "term", "alpha", "norm2"])

    def predict(
        self,
        times: Times | None = None,
        *,
        level: Literal["subject", "population"] = "subject",
        subjects: Subjects = None,
        patients: str | None = None,
    ) -> pd.DataFrame:
        """Each endpoint's mean, at the observed rows or at `times`. For events, see `risks`.

        The mean is that of the formula's left side, and an ordinal endpoint has the chance of each
        level. It is averaged over the subject's random effects given all its data or, for the
        "population", over their normal distribution. `patients` names a `predictions` section.
        """
        if not self._spec.endpoints:
            raise refusal("predict", "The model has no endpoint.", "Use `risks` for its events.")
        given_data = arguments.one_of("level", level, ("subject", "population")) == "subject"
        cohort = self._study.cohort
        chosen = arguments.chosen_patients(cohort, patients, subjects)
        at = None if times is None else arguments.finite_times("times", times)
        with one_core():
            table = endpoint_means(self._fit, chosen, cohort.levels, at, given_data)
        return self._with_responses(table)

    def risks(
        self,
        landmark: float,
        window: float,
        *,
        subjects: Subjects = None,
        patients: str | None = None,
    ) -> pd.DataFrame:
        """Each event's chance in (landmark, landmark + window], for those at risk at the landmark.

        It is averaged over the random effects given the subject's data up to the landmark. Of a
        recurrent event, it is the chance of the next occurrence, before any terminal event.
        """
        if self._spec.survival is None:
            remedy = "Add `survival` to the spec, or use `predict` for the endpoints."
            raise refusal("risks", "The model has no survival part.", remedy)
        start = arguments.finite_times("landmark", landmark)
        length = arguments.finite_times("window", window)
        if len(start) + len(length) > 2 or start[0] < 0 or length[0] <= 0:
            remedy = "Give one landmark of at least 0, and one window above 0."
            raise refusal("risks", f"There is no window of {window} after {landmark}.", remedy)
        chosen = arguments.chosen_patients(self._study.cohort, patients, subjects)
        with one_core():
            return event_risks(self._fit, chosen, start.item(), length.item(), subjects is not None)

    def simulate(
        self,
        replicates: int = 1,
        seed: int | None = None,
        *,
        follow_up: Literal["simulated", "held"] = "simulated",
    ) -> Simulated:
        """New studies of the same subjects, with new random effects.

        `seed` defaults to the spec's master seed. Visits and dropout follow the fitted observation
        process. With `follow_up="held"`, each subject instead keeps its visits and its event
        record, and its random effects are drawn given that record.
        """
        study, count = self._study, arguments.whole_number("replicates", replicates, 1)
        scheme = Scheme(arguments.one_of("follow_up", follow_up, ("simulated", "held")))
        master = study.master_seed if seed is None else arguments.whole_number("seed", seed, 0)
        stream = Stream(master, f"simulate/{scheme}", "simulated data set")
        parts: dict[str, list[pd.DataFrame]] = {}
        with one_core():
            # A study with an observation process would redraw even the visits that are held.
            study = replace(study, visits=self._visits if scheme is Scheme.SIMULATED else None)
            for k in range(1, count + 1):
                data = study.simulated(self._fit.theta, scheme, stream.generator(k))
                for name, table in records.data_tables(study.cohort, data).items():
                    table.insert(0, "replicate", k)
                    parts.setdefault(name, []).append(table)
        tables = {name: pd.concat(each, ignore_index=True) for name, each in parts.items()}
        measured = tables.get("measurements")
        return Simulated(
            None if measured is None else self._with_responses(measured),
            tables.get("follow_up"),
            tables.get("occurrences"),
        )

    @property
    def _n_free(self) -> int:
        return int(self._fit.free.shape[1])

    @cached_property
    def _visits(self) -> FittedProcess | None:
        """A spec with no check has not fitted it, and must still give the same simulations."""
        cohort = self._study.cohort
        if self._study.visits or not cohort.endpoints:
            return self._study.visits
        return FittedProcess.of(cohort.endpoints, cohort.causes, cohort.dataset, cohort.own_visits)

    def _with_responses(self, table: pd.DataFrame) -> pd.DataFrame:
        """Says which scale the values are on, such as `log(bili)`."""
        sides = {n: e.formula.partition("~")[0].strip() for n, e in self._spec.endpoints.items()}
        table.insert(list(table).index("endpoint") + 1, "response", table["endpoint"].map(sides))
        return table

    def _heading(self) -> list[str]:
        origin = "maximum likelihood" if self._spec.estimates is None else "imported estimates"
        return [
            f"{self._spec.study.title}: {len(self._fit.data):,} subjects, {origin}",
            f"Log-likelihood {self.log_likelihood:.2f}, AIC {self.aic:.2f}, BIC {self.bic:.2f}",
            *(f"Held at {value:.12g}: {name}" for name, value in self._spec.fixed.items()),
            *(f"On a boundary: {b.parameter} ({b.kind})" for b in self.boundaries),
        ]

    def __repr__(self) -> str:
        table = self.estimates[SHOWN].rename_axis(None)
        return "\n".join(
            [*self._heading(), table.to_string(na_rep="", float_format="{:.4g}".format)]
        )

    def _repr_html_(self) -> str:
        heading = f"<p>{'<br>'.join(map(escape, self._heading()))}</p>"
        return html_tables(heading, self.estimates[SHOWN].reset_index())
