import pandas as pd

from jmreport.results.tables import as_csv


def test_text_that_a_spreadsheet_would_run_stays_text():
    table = pd.DataFrame({"subject": ["=1+1", "@x", "-1", "-a", "007", None], "shift": -1.5})
    lines = as_csv(table).decode().splitlines()
    assert lines[1:] == [f"{cell},-1.5" for cell in ("'=1+1", "'@x", "-1", "'-a", "007", "")]
