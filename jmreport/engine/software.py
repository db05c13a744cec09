"""The software and the machine that are running now."""

import hashlib
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

from jmreport.errors import listed
from jmreport.results.changes import changes_between
from jmreport.results.provenance import Software
from jmreport.shipped import template_files

LIBRARIES = (
    *("jmreport", "numpy", "scipy", "pandas", "pydantic", "pyyaml", "joblib", "arviz-stats"),
    *("charset-normalizer", "openpyxl", "pyarrow", "pyreadstat"),
    *("matplotlib", "jinja2", "weasyprint"),
)


@cache
def software() -> Software:
    return Software(
        versions={"python": platform.python_version()} | {n: version(n) for n in LIBRARIES},
        platform=platform.platform(),
        processor=_processor(),
        source_sha256=_source_hash(),
    )


def changes_since(then: Software, *ignored: str) -> str:
    """In words; empty if there are none."""
    return listed(
        c for c in changes_between(then.parts(), software().parts()) if c.what not in ignored
    )


def _processor() -> str:
    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {}).get("found", [])
    kernels = sorted({pool.get("architecture") or "" for pool in threadpool_info()} - {""})
    return " ".join([platform.machine(), *kernels, *extensions])


def _source_hash() -> str:
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    files = {path.relative_to(package).as_posix(): path for path in package.rglob("*.py")}
    files |= {f"templates/{name}": path for name, path in template_files().items()}
    for name, path in sorted(files.items()):
        digest.update(name.encode() + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()
