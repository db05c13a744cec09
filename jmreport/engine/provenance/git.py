"""Which commit a spec came from."""

import os
import subprocess
from pathlib import Path

from jmreport.spec import SpecFile


def commit_of(spec_file: SpecFile) -> tuple[str | None, bool | None]:
    """HEAD of the spec's repository, and whether the spec differs from it or is not in it."""
    path = spec_file.path.resolve()
    head = _git(path.parent, "rev-parse", "--verify", "HEAD")
    if head is None:
        return None, None
    commit = head.decode().strip()
    # `git status` would run any filter or monitor that the repository configures.
    committed = _git(path.parent, "cat-file", "blob", f"{commit}:./{path.name}")
    return commit, committed is None or committed.splitlines() != spec_file.content.splitlines()


def _git(folder: Path, *arguments: str) -> bytes | None:
    # Inside a hook, git's own variables would point to another repository.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        return subprocess.run(
            ["git", "-C", str(folder), *arguments],
            env=environment | {"GIT_NO_LAZY_FETCH": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            timeout=20,
        ).stdout
    except OSError, subprocess.SubprocessError:
        return None
