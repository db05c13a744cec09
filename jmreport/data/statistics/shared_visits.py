"""What needs several endpoints in one subject, or at one visit."""

from functools import partial, reduce
from itertools import combinations

import numpy as np

from jmreport.data.sources.ties import refuse_ties
from jmreport.errors import Problems, RefusalError
from jmreport.model.dataset import Dataset, Measurements
from jmreport.spec import SpecFile


def require_shared_visit(endpoints: dict[str, Measurements], effect: str, remedy: str) -> None:
    keys = (rows.keys for rows in endpoints.values())
    if not len(reduce(partial(np.intersect1d, assume_unique=True), keys)):
        names = " and ".join(endpoints)
        raise RefusalError(f"{names} are never measured at the same visit, so {effect}.", remedy)


def require_visit_pairs(spec_file: SpecFile, observed: Dataset, problems: Problems) -> None:
    rows = dict(zip(spec_file.spec.endpoints, observed.measurements, strict=True))
    remedy = "Use `pairing: subject` or `auto`, or leave one out of `endpoints`."
    for check, settings in spec_file.spec.associations.items():
        for pair in combinations(settings.endpoints, 2) if settings.pairing != "subject" else ():
            both = {name: rows[name] for name in pair}
            with problems.gathering(), spec_file.at("associations", check, "pairing"):
                refuse_ties(both, "visits form no single pair", "Use `pairing: subject`.")
                if settings.pairing == "visit":
                    require_shared_visit(both, "they form no pair", remedy)


def require_copula_pairs(spec_file: SpecFile, observed: Dataset, problems: Problems) -> None:
    if spec_file.spec.dependence != "copula":
        return
    named = zip(spec_file.spec.endpoints, observed.measurements, strict=True)
    for (first, mine), (second, theirs) in combinations(named, 2):
        if not np.isin(mine.unit, theirs.unit).any():
            cause = f"No subject has both {first} and {second}, so their correlation is unknown."
            remedy = "Use `dependence: independent`."
            problems.append(spec_file.problem(("dependence",), cause, remedy))
