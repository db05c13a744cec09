import pandas as pd

from jmreport.results.tables import as_csv
from tests.report import examples


def test_text_that_a_spreadsheet_would_run_stays_text():
    table = pd.DataFrame({"subject": ["=1+1", "@x", "-1", "-a", "007", None], "shift": -1.5})
    lines = as_csv(table).decode().splitlines()
    assert lines[1:] == [f"{cell},-1.5" for cell in ("'=1+1", "'@x", "-1", "'-a", "007", "")]


def test_a_heading_and_a_column_of_mixed_values_are_guarded_too():
    table = pd.DataFrame([["=1+1", 3], [-2.5, None]], columns=["=a", "=a"], dtype=object)
    assert as_csv(table).decode().splitlines() == ["'=a,'=a", "'=1+1,3", "-2.5,"]


def test_in_a_notebook_results_are_tables_in_which_text_stays_text():
    html = examples.awkward()._repr_html_()
    assert html.count("<table") == 2
    assert "<td>surgery.age</td>" in html
    assert "<td>flagged</td>" in html
    failed = examples.results(fit=examples.fit(converged=False, names=["<script>"]))._repr_html_()
    assert "The fit failed" in failed
    assert "<td>&lt;script&gt;</td>" in failed
