"""The worked studies, cut down or changed for a test."""

from pathlib import Path

import pandas as pd
import yaml

from jmreport.engine import plan
from jmreport.engine.analysis import analyse
from jmreport.parallel import Workers

STUDIES = Path(__file__).parents[1] / "studies"
SPECS = {"pbc-bilirubin": STUDIES / "pbc/bilirubin.yaml"}
CHECK_SECTIONS = ("residuals", "associations", "sequential", "discrepancies", "deletions")
CHECK_SECTIONS += ("posterior", "predictions", "estimands", "alternatives", "tipping_points")
# Its acceptance criteria name the checks.
CHECK_SECTIONS += ("report",)


def spec_path(study):
    return SPECS.get(study, STUDIES / study / "study.yaml")


def reference(name):
    return pd.read_csv(Path(__file__).parent / "reference" / f"{name}.csv", dtype={"subject": str})


def variant(study, folder, edit=None, **sections):
    """The study's model with no checks, then `sections`. `edit(name, table)` changes its data."""
    source = spec_path(study)
    spec = yaml.safe_load(source.read_text())
    spec = {key: value for key, value in spec.items() if key not in CHECK_SECTIONS}
    spec |= {"automatic_checks": {"reference": "none"}} | sections
    (folder / "data").mkdir(parents=True)
    for file in (source.parent / "data").glob("*.csv"):
        table = pd.read_csv(file)
        table = edit(file.stem, table) if edit else table
        table.to_csv(folder / "data" / file.name, index=False)
    (folder / "study.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
    return folder / "study.yaml"


def own_study(folder, tables, **sections):
    """A spec over the given tables; `subjects` and `visits` use the columns id and t."""
    folder.mkdir(parents=True, exist_ok=True)
    data = {}
    for name, table in tables.items():
        pd.DataFrame(table).to_csv(folder / f"{name}.csv", index=False)
        data[name] = {"file": f"{name}.csv", "id": "id"} | (
            {"time": "t"} if name == "visits" else {}
        )
    spec = {
        "jmreport": 1,
        "study": {"id": "test", "title": "A test", "version": "1"},
        "seeds": {"master": 1},
        "data": data,
        "automatic_checks": {"reference": "none"},
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(spec | sections, sort_keys=False))
    return folder / "study.yaml"


def analysed(spec, jobs=1):

    return analyse(plan(spec), Workers(jobs))
