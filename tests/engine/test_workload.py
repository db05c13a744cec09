import pytest

from tests.audit.folders import command
from tests.studies import variant

BARE = {"residuals": {}, "discrepancies": {}, "automatic_checks": {"reference": "none"}}


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"residuals": {"r": {"reference": "fixed"}}}, "Nothing in this spec is dear."),
        ({"deletions": {"d": {"kind": "full", "refit": 3}}}, "Nothing in this spec is dear."),
        ({"deletions": {"d": {"kind": "full"}}}, "deletions.d: 59 refits"),
        ({"posterior": {"chains": 3, "draws": 500}}, "posterior: each of 1,500 draws"),
        (
            {"residuals": {"a": {"replicates": 100}, "b": {"replicates": 300}}},
            "residuals.a, residuals.b: the model is refitted to each of 300 replicates",
        ),
    ],
)
def test_check_counts_what_is_dear(tmp_path, sections, words):
    assert words in command("check", variant("epilepsy", tmp_path, **BARE | sections)).stdout
