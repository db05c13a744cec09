"""Writes the trials that families.R fits: python -m tests.reference.families FOLDER"""

import sys
from pathlib import Path

from tests.textbook import trial

CASES = [
    ("gaussian", "log"),
    ("student_t", "identity"),
    ("gamma", "log"),
    *((name, link) for name in ("beta", "binomial") for link in ("logit", "probit", "cloglog")),
    ("bernoulli", "cloglog"),
    ("ordinal", "cloglog"),
    ("zero_inflated_poisson", "log"),
    ("zero_inflated_negative_binomial", "log"),
]

if __name__ == "__main__":
    for name, link in CASES:
        trial(name, link).to_csv(Path(sys.argv[1]) / f"{name}-{link}.csv", index=False)
