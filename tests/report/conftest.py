"""The larger documents, each made once."""

import pytest

from jmreport.report.logo import logo_uri
from tests.report import examples, large


@pytest.fixture(scope="session")
def complete():
    return examples.report(
        examples.complete(),
        logo=logo_uri(examples.png()),
        sign_off={"Author": "Unité d’Århus", "Reviewer": None},
        comments={"residuals.all": "Known from the pilot."},
    )


@pytest.fixture(scope="session")
def crowded():
    """Twelve endpoints, of which three are checked, to save time."""
    return examples.report(large.twelve_endpoints(large.NAMES[:3]), paper="letter")


@pytest.fixture(scope="session")
def awkward():
    return examples.report(examples.awkward(), comments={"summary": examples.AWKWARD})
