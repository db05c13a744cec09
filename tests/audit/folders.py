"""The small study that the audit commands are tried on, and ways to spoil its run folder."""

import hashlib
import json
import shutil
from pathlib import Path

from typer.testing import CliRunner

from jmreport.cli import app

STUDY = Path(__file__).parent / "study"


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def study_in(folder, *replacements):
    shutil.copytree(STUDY, folder)
    for old, new in replacements:
        edit(folder / "study.yaml", old, new)
    return folder / "study.yaml"


def edit(path, old, new):
    text = path.read_bytes().decode()
    assert old in text
    path.write_bytes(text.replace(old, new, 1).encode())


def contents(folder):
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def computed(folder):
    varying = ("manifest.", "provenance.")
    return {n: content for n, content in contents(folder).items() if not n.startswith(varying)}


def forge_manifest(folder, extra=()):
    """As someone would who had edited a file and wished to hide it."""
    manifest = json.loads((folder / "manifest.json").read_text())
    files = {n: c for n, c in contents(folder).items() if not n.startswith("manifest.")}
    manifest["files"] = {n: hashlib.sha256(c).hexdigest() for n, c in files.items()} | dict(extra)
    content = json.dumps(manifest).encode()
    (folder / "manifest.json").write_bytes(content)
    digest = hashlib.sha256(content).hexdigest()
    (folder / "manifest.sha256").write_bytes(f"{digest}  manifest.json\n".encode())


def edit_json(path, change):
    values = json.loads(path.read_text())
    change(values)
    path.write_text(json.dumps(values))
