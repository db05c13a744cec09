"""Runs the R scripts that time other programs. Each prints lines of "task value"."""

import os
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path
from statistics import median

NOT_INSTALLED = 3


def peer_figures(script: str, *arguments: str | Path) -> dict[str, float] | None:
    """The median by task, on one core. None without R or the script's packages."""
    if not shutil.which("Rscript"):
        return None
    done = subprocess.run(
        ["Rscript", Path(__file__).with_name(script), *arguments],
        env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        stdout=subprocess.PIPE,
        text=True,
    )
    if done.returncode == NOT_INSTALLED:
        return None
    done.check_returncode()
    figures = defaultdict(list)
    for task, value in map(str.split, done.stdout.splitlines()):
        figures[task].append(float(value))
    return {task: median(values) for task, values in figures.items()}
