from jmreport.checks.discrepancies import DiscrepancyCheck
from jmreport.results import Results
from tests.audit.folders import STUDY, command


def test_parts_that_raise_leave_the_others_and_the_report(finished, tmp_path, monkeypatch):
    measure = DiscrepancyCheck.measure

    def faulty(check, sample, rng):
        if (check.plan.id, sample.index) in {
            ("discrepancies.high", 3),
            ("discrepancies.spread", 0),
        }:
            raise ValueError("a fault")
        return measure(check, sample, rng)

    monkeypatch.setattr(DiscrepancyCheck, "measure", faulty)
    monkeypatch.setattr("jmreport.engine.analysis.run_deletion", lambda *_: 1 / 0)
    monkeypatch.setattr("jmreport.predictions.running.Prediction.run", lambda _: [][0])
    out = tmp_path / "run"
    done = command("run", STUDY / "study.yaml", "--out", out, "--jobs", 1, "--formats", "html")
    assert (done.exit_code, done.stdout.count("FAILED")) == (1, 4)
    results = Results.model_validate_json((out / "results.json").read_bytes())
    high = results.check("discrepancies.high")
    assert "in replicate 3 (ValueError: a fault)" in high.failure
    assert [(s.verdict, s.reason) for s in high.statistics] == [("inconclusive", "check_failed")]
    for name in ("discrepancies.deaths", "residuals.held"):
        assert (
            results.check(name).model_dump_json() == finished.results.check(name).model_dump_json()
        )
    page = (out / "report.html").read_text("utf-8")
    assert all(error in page for error in ("a fault", "ZeroDivisionError", "IndexError"))
    assert command("verify", out).exit_code == 0
    assert "no replicates" in command("replay", out, high.id, "--replicate", 1).stderr
