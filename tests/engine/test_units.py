"""A change of units, or of a covariate's origin, changes no risk, verdict or shift."""

import numpy as np
import pytest

from tests.studies import analysed, variant


def in_units(folder, baseline, day, edit=lambda name, table: table):
    death = {
        "status": "dead",
        "formula": "~ drug + age",
        "baseline": baseline,
        "association": {"bilirubin": ["value", "slope", "area"]},
    }
    spec = variant(
        "pbc-bilirubin",
        folder,
        lambda name, table: edit(name, table[table.id <= 120]),
        survival={
            "time": "years",
            "status": "status",
            "censored": ["alive", "transplant"],
            "events": {"death": death},
        },
        seeds={"master": 20270102, "randomizations": 2},
        residuals={"r": {"against": ["time", "age"], "replicates": 39}},
        automatic_checks={"reference": "fixed", "replicates": 39},
        deletions={kind: {"kind": kind, "refit": 2} for kind in ("full", "risk_set")},
        predictions={"p": {"landmarks": 4 * day, "window": 3 * day, "parameters": "estimates"}},
    )
    return analysed(spec).tables


@pytest.mark.long
@pytest.mark.parametrize("baseline", ["weibull", "spline"])
def test_days_and_a_rescaled_age(tmp_path, baseline):
    def rescaled(name, table):
        if name == "visits":
            return table.assign(year=table.year * 365.25)
        return table.assign(years=table.years * 365.25, age=1000 * table.age + 2000)

    years = in_units(tmp_path / "years", baseline, 1)
    days = in_units(tmp_path / "days", baseline, 365.25, rescaled)
    np.testing.assert_allclose(days["predictions.p"].risk, years["predictions.p"].risk, atol=1e-6)
    assert days["checks"][["verdict", "p_value"]].equals(years["checks"][["verdict", "p_value"]])
    for name in ("deletions.full", "deletions.risk_set"):
        kept = ~years[name].parameter.str.match(r"death\.(Intercept|baseline)")
        for column in ("shift", "shift_one_step"):
            assert years[name][column][kept].notna().any()
            np.testing.assert_allclose(
                days[name][column][kept], years[name][column][kept], atol=1e-4
            )
