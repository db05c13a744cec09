import csv
import io
from itertools import product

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


def read_back(texts):
    content = as_csv(pd.DataFrame({"subject": texts, "shift": 0})).decode()
    return [row[0] for row in csv.reader(io.StringIO(content, newline=""))][1:]


def test_ids_that_differ_are_written_differently():
    assert read_back(["=2", "'=2", "'t Hart", "'-1"]) == ["'=2", "''=2", "'t Hart", "'-1"]
    texts = ["".join(text) for k in range(1, 5) for text in product("'=-2a \t", repeat=k)]
    assert len(set(read_back(texts))) == len(texts)


def test_a_line_end_in_a_cell_does_not_split_its_row():
    assert read_back(["a\rb", "c"]) == ["a\rb", "c"]
    assert read_back(["a\nb", "c"]) == ["a\nb", "c"]


def test_in_a_notebook_results_are_tables_in_which_text_stays_text():
    html = examples.awkward()._repr_html_()
    assert html.count("<table") == 2
    assert "<td>surgery.age</td>" in html
    assert "<td>flagged</td>" in html
    failed = examples.results(
        fit=examples.fit(converged=False, names=["pain.<script>"])
    )._repr_html_()
    assert "The fit failed" in failed
    assert "<td>pain.&lt;script&gt;</td>" in failed
