"""Puts simulated tables through the product's own reading of files."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import yaml

from jmreport.engine import Plan, plan

Tables = Mapping[str, pd.DataFrame | dict[str, Any]]
# The start of a spec with no checks, over the tables `subjects` and `visits`.
HEADER = """
jmreport: 1
study: {id: simulated, title: A simulated trial, version: "1"}
seeds: {master: 0}
automatic_checks: {reference: none}
data:
  subjects: {file: subjects.csv, id: id}
  visits: {file: visits.csv, id: id, time: t}
"""


def planned_from(spec: dict[str, Any], tables: Tables) -> Plan:
    with TemporaryDirectory() as folder:
        for name, table in tables.items():
            pd.DataFrame(table).to_csv(Path(folder, f"{name}.csv"), index=False)
        Path(folder, "study.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
        return plan(Path(folder, "study.yaml"))
