import shutil

import pytest

import jmreport
from tests.audit.folders import study_in


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A run whose spec and data are gone."""
    home = tmp_path_factory.mktemp("finished")
    run = jmreport.run(study_in(home / "study"), home / "run", jobs=1, formats="none")
    shutil.rmtree(home / "study")
    return run


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished.folder, tmp_path / "moved")
