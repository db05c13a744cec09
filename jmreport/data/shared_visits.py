"""Checks that need several endpoints at one visit."""

from functools import reduce
from itertools import combinations

import numpy as np

from jmreport.errors import Problems, RefusalError
from jmreport.model.dataset import Dataset, Measurements
from jmreport.spec import SpecFile


def require_shared_visit(endpoints: dict[str, Measurements], effect: str, remedy: str) -> None:
    if not len(reduce(np.intersect1d, (rows.keys for rows in endpoints.values()))):
        names = " and ".join(endpoints)
        raise RefusalError(f"{names} are never measured at the same visit, so {effect}.", remedy)


def require_visit_pairs(spec_file: SpecFile, observed: Dataset, problems: Problems) -> None:
    rows = dict(zip(spec_file.spec.endpoints, observed.measurements, strict=True))
    remedy = "Use `pairing: subject` or `auto`, or leave one out of `endpoints`."
    for check, settings in spec_file.spec.associations.items():
        if settings.pairing == "visit":
            for pair in combinations(settings.endpoints, 2):
                with problems.gathering(), spec_file.at("associations", check, "pairing"):
                    require_shared_visit({n: rows[n] for n in pair}, "they form no pair", remedy)
