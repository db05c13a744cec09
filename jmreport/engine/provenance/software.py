"""The software and the machine that are running now."""

import hashlib
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

from jmreport.results.changes import Change, changes_between
from jmreport.results.provenance import Software
from jmreport.shipped import template_files

LIBRARIES = (
    *("jmreport", "numpy", "scipy", "pandas", "pydantic", "pyyaml", "joblib", "arviz-stats"),
    *("charset-normalizer", "openpyxl", "pyarrow", "pyreadstat"),
    *("matplotlib", "jinja2", "weasyprint"),
)
REPORT_LIBRARIES = ("jinja2", "markupsafe", "matplotlib", "contourpy", "fonttools", "pillow")


@cache
def software() -> Software:
    return Software(
        versions={"python": platform.python_version()} | {n: version(n) for n in LIBRARIES},
        platform=platform.platform(),
        processor=_processor(),
        source_sha256=_source_hash(),
    )


def changes_since(then: Software, *ignored: str) -> tuple[Change, ...]:
    changes = changes_between(then.parts(), software().parts())
    return tuple(change for change in changes if change.what not in ignored)


def report_software() -> dict[str, str]:
    """What can change the bytes of an HTML report, given the same results."""
    versions = {name: version(name) for name in REPORT_LIBRARIES}
    return versions | {"jmreport source": software().source_sha256 or ""}


def _processor() -> str:
    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {}).get("found", [])
    kernels = sorted({pool.get("architecture") or "" for pool in threadpool_info()} - {""})
    return " ".join([platform.machine(), *kernels, *extensions])


def _source_hash() -> str:
    package, digest = Path(__file__).parents[2], hashlib.sha256()
    files = {path.relative_to(package).as_posix(): path for path in package.rglob("*.py")}
    files |= {f"templates/{name}": path for name, path in template_files().items()}
    for name, path in sorted(files.items()):
        digest.update(name.encode() + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()
