import json
import shutil

import jsonschema
import pandas as pd
import pyreadstat
import pytest
import yaml

from jmreport.engine import plan
from jmreport.errors import InputError
from jmreport.spec import limits, load_spec
from tests.audit.folders import STUDY, command, edit
from tests.studies import STUDIES

SPECS = [*sorted(STUDIES.glob("*/*.yaml")), STUDY / "study.yaml"]


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def schema():
    found = json.loads(command("schema").stdout)
    jsonschema.Draft202012Validator.check_schema(found)
    return jsonschema.Draft202012Validator(found)


def test_a_starter_for_visits_is_sound_as_it_stands():
    assert (
        command("init", STUDIES / "toenail/data/visits.csv", "--out", "new/a.yaml").exit_code == 0
    )
    (endpoint,) = plan("new/a.yaml").data.endpoints
    assert (endpoint.family, endpoint.formula, endpoint.subjects) == (
        "bernoulli",
        "severe ~ month",
        294,
    )


def test_which_status_is_the_event_is_never_guessed(tmp_path):
    command("init", STUDY / "visits.csv", STUDY / "subjects.csv")
    assert "status holds alive, dead, transplant" in (tmp_path / "study.yaml").read_text()
    with pytest.raises(InputError, match="status: This needs 1 or more"):
        plan("study.yaml")
    edit(tmp_path / "study.yaml", "status: []", "status: [dead]")
    edit(tmp_path / "study.yaml", "censored: []", "censored: [alive, transplant]")
    assert plan("study.yaml").data.subjects == 36


def test_adam_tables_follow_their_own_conventions(tmp_path):
    (tmp_path / "adtte.csv").write_text("USUBJID,PARAMCD,AVAL,CNSR\nA,OS,9,0\nB,OS,8,1\nC,OS,7,2\n")
    rows = [
        "A,ALT,1,30,",
        "A,ALT,5,41,",
        "A,ALT,6,41,LOCF",
        "B,ALT,1,22,",
        "B,AST,1,9,",
        "C,ALT,2,25,",
    ]
    (tmp_path / "adlb.csv").write_text("\n".join(["USUBJID,PARAMCD,ADY,AVAL,DTYPE", *rows]))
    command("init", "adlb.csv", "adtte.csv")
    data = plan("study.yaml").data
    assert (data.events[0].events, data.censored, data.endpoints[0].measurements) == (1, 2, 4)


def measured(*arguments):
    assert command("init", *arguments).exit_code == 0
    found = plan("study.yaml").cohort.dataset.measurements[0]
    return found.time.tolist(), found.y.tolist()


def test_one_long_file_may_repeat_the_follow_up(tmp_path):
    rows = ["1,0,1.5,3,1", "1,2,2.5,3,1", "2,0,4,5,0", "2,4,3,5,0"]
    (tmp_path / "long.csv").write_text("\n".join(["id,week,y,futime,death", *rows]))
    assert measured("long.csv") == ([0, 2, 0, 4], [1.5, 2.5, 4, 3])
    follow_up = plan("study.yaml").cohort.dataset.follow_up
    assert (follow_up.time.tolist(), (follow_up.cause == 0).tolist()) == ([3, 5], [True, False])


@pytest.mark.parametrize(
    ("response", "expected"),
    [("AVAL", ([0, 8, 15, 0, 9], [30, 33, 28, 20, 24])), ("CHG", ([8, 15, 9], [3, -2, 4]))],
)
def test_the_baseline_record_is_at_time_0_unless_it_is_no_change(tmp_path, response, expected):
    table = pd.DataFrame(
        {
            "USUBJID": list("AAAABB"),
            "PARAMCD": "ALT",
            "ADY": [-14, -3, 8, 15, 1, 9],
            "ABLFL": ["", "Y", "", "", "Y", ""],
            "ANL01FL": ["", "", "Y", "Y", "Y", "Y"],
            response: {"AVAL": [35, 30, 33, 28, 20, 24], "CHG": [5, 0, 3, -2, 0, 4]}[response],
        }
    )
    pyreadstat.write_xport(table, tmp_path / "adlb.xpt")
    assert measured("adlb.xpt") == expected


@pytest.mark.parametrize("names", ["Y.t0,Y.t2,Y.t8", "week0,week2,week8", "y_0,y_2,y_8"])
def test_one_column_a_visit_becomes_wide(tmp_path, names):
    (tmp_path / "wide.csv").write_text(f"id,{names},time,died\n1,5,6,,3,1\n2,7,4,9,10,0\n")
    assert measured("wide.csv") == ([0, 2, 0, 2, 8], [5, 6, 7, 4, 9])


def test_a_wide_change_from_baseline_loses_its_column_of_zeros(tmp_path):
    (tmp_path / "wide.csv").write_text("id,chg_week0,chg_week2,chg_week8\n1,0,-1.5,2\n2,0,4,-3\n")
    assert measured("wide.csv") == ([2, 8, 2, 8], [-1.5, 2, 4, -3])


def test_a_wide_family_is_not_guessed_from_the_first_visit(tmp_path):
    (tmp_path / "wide.csv").write_text("id,falls_week0,falls_week2\n1,0,3\n2,1,0\n3,0,7\n")
    assert measured("wide.csv") == ([0, 2] * 3, [0, 3, 1, 0, 0, 7])


@pytest.mark.parametrize("options", [(), ("--encoding", "cp1252")])
def test_a_transport_file_may_hold_windows_text(tmp_path, options):
    table = pd.DataFrame({"id": [1, 1, 2, 2], "day": [0, 1, 0, 2], "y": [5, 6, 7, 4], "u": "ug/L"})
    pyreadstat.write_xport(table, path := tmp_path / "lab.xpt")
    path.write_bytes(path.read_bytes().replace(b"ug/L", "µg/L".encode("cp1252")))
    assert measured("lab.xpt", *options) == ([0, 1, 0, 2], [5, 6, 7, 4])
    text = (tmp_path / "study.yaml").read_text("utf-8")
    assert ("µg/L" in text, "encoding: cp1252" in text) == (bool(options), bool(options))


def test_a_file_may_have_more_columns_than_can_be_held(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CELLS", 100)
    genes = pd.DataFrame({f"gene{k}": [5, 6, 7, 4] for k in range(1, 1000)})
    genes.assign(id=[1, 1, 2, 2], day=[0, 1, 0, 2]).to_csv(tmp_path / "genes.csv", index=False)
    assert measured("genes.csv") == ([0, 1, 0, 2], [5, 6, 7, 4])


@pytest.mark.parametrize(("late", "rule"), [(0, "error"), (1, "drop"), (30, "error")])
def test_only_stray_visits_after_follow_up_are_dropped(tmp_path, late, rule):
    rows = [
        f"{i},{day},{i + day / 2},{3 if i < late else 9},1" for i in range(60) for day in (0, 4)
    ]
    (tmp_path / "long.csv").write_text("\n".join(["id,day,y,futime,death", *rows]))
    command("init", "long.csv")
    assert load_spec("study.yaml").spec.data.visits_after_follow_up == rule


def test_odd_names_cannot_break_the_starter(tmp_path):
    text = 'Patient ID;Day, study;"pain: {x} #1"\n1;0;1,5\n1;2;2,5\n2;0;4\n2;3;3\n'
    (tmp_path / "my data, #2.csv").write_text(text)
    command("init", "my data, #2.csv")
    assert plan("study.yaml").cohort.dataset.measurements[0].y.tolist() == [1.5, 2.5, 4, 3]


def test_init_without_files_gives_a_template_and_overwrites_nothing(tmp_path):
    assert command("init").exit_code == 0
    assert load_spec("study.yaml").spec.data.visits.file == "visits.csv"
    before = (tmp_path / "study.yaml").read_text()
    assert command("init", shutil.copy(STUDY / "visits.csv", tmp_path)).exit_code == 2
    assert (tmp_path / "study.yaml").read_text() == before
    assert "no file" in command("init", "absent.csv", "--out", "b.yaml").stderr


@pytest.mark.parametrize("path", SPECS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_the_schema_accepts_each_study_as_written_and_as_resolved(schema, path):
    for text in (path.read_text(), load_spec(path).resolved_yaml()):
        values = json.loads(json.dumps(yaml.safe_load(text), default=str))
        assert [error.message for error in schema.iter_errors(values)] == []


@pytest.mark.parametrize(
    ("old", "new", "valid"),
    [
        ("against: [time]", "against: time", True),
        ("{kind: full, refit: 2}", "", True),
        ("[alive, transplant]", "[0, no]", True),
        ("formula: ~ drug", "formula: ~ drug, baseline: {kind: weibull}", True),
        ("against:", "agains:", False),
        ("gaussian", "gausian", False),
        ("replicates: 4", "replicates: 0", False),
        ("master: 11, ", "", False),
    ],
)
def test_the_schema_knows_shorthands_from_mistakes(schema, old, new, valid):
    text = (STUDY / "study.yaml").read_text()
    assert schema.is_valid(yaml.safe_load(text.replace(old, new))) == valid


def test_check_lists_levels_and_new_patients(tmp_path):
    shutil.copytree(STUDY, tmp_path / "study")
    edit(tmp_path / "study/study.yaml", "~ drug", "~ sex")
    men = sum(line.endswith(",m") for line in (STUDY / "subjects.csv").read_text().split()[:35])
    printed = command("check", "study/study.yaml").stdout
    assert f"sex: f ({34 - men}), m ({men})" in printed
    assert "New patients of clinic: 2" in printed
