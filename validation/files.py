"""Puts simulated tables through the product's own reading of files."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import yaml

from jmreport.engine import plan


def planned_from(spec, tables):
    with TemporaryDirectory() as folder:
        for name, table in tables.items():
            pd.DataFrame(table).to_csv(Path(folder, f"{name}.csv"), index=False)
        Path(folder, "study.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
        return plan(Path(folder, "study.yaml"))
