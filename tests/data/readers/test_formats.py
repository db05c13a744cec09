import hashlib
import io
import re
import shutil
import zipfile
from datetime import date
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from jmreport.data import build_cohort
from jmreport.errors import InputError
from jmreport.spec import limits, load_spec
from tests.data.studies import (
    SPEC,
    SUBJECTS,
    VISITS,
    build,
    numbers,
    problems,
    with_formula,
    with_where,
)

CDISC = Path(__file__).parents[4] / "shared/specs/cdisc-pilot.yaml"
WRITERS = {
    "xlsx": lambda table, path: table.to_excel(path, index=False),
    "xpt": lambda table, path: pyreadstat.write_xport(table, path, file_format_version=5),
    "XPT": lambda table, path: pyreadstat.write_xport(table, path, file_format_version=8),
    "parquet": lambda table, path: table.to_parquet(path),
}


def frame(text=VISITS):
    return pd.read_csv(io.StringIO(text))


def saved(folder, suffix, table, spec=SPEC, keys=""):
    WRITERS[suffix](table, folder / f"visits.{suffix}")
    return spec.replace("visits.csv", f"visits.{suffix}{keys}")


def from_frames(folder, frames, spec=SPEC):
    build(folder)
    (folder / "spec.yaml").write_text(spec)
    return build_cohort(load_spec(folder / "spec.yaml"), frames)


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(folder / "book.xlsx")


def cells(text):
    return [line.split(",") for line in text.splitlines()]


@pytest.mark.parametrize("suffix", WRITERS)
def test_each_format_gives_the_numbers_of_the_csv(tmp_path, suffix):
    cohort = build(tmp_path, spec=saved(tmp_path, suffix, frame()))
    assert numbers(cohort) == numbers(build(tmp_path))
    digest = hashlib.sha256((tmp_path / f"visits.{suffix}").read_bytes()).hexdigest()
    assert (cohort.inputs[1].sha256, cohort.inputs[1].name) == (digest, "visits.csv")
    assert cohort.exclusions[0].row == (6 if suffix == "xlsx" else 5)


def test_a_sas_data_set_gives_the_numbers_of_the_csv(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "samples/visits.sas7bdat", tmp_path)
    cohort = build(tmp_path, spec=SPEC.replace("visits.csv", "visits.sas7bdat"))
    assert numbers(cohort) == numbers(build(tmp_path))


@pytest.mark.parametrize("suffix", ["xpt", "parquet"])
def test_no_digit_of_a_number_is_lost(tmp_path, suffix):
    values = [np.pi, 1 / 3, 0.0, -1e-30, 1.234, 1e17, 0.1 + 0.2]
    cohort = build(tmp_path, spec=saved(tmp_path, suffix, frame().assign(y=values)))
    assert cohort.dataset.measurements[0].y.tolist() == values


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_date_for_a_time_is_refused(tmp_path, suffix):
    dated = frame().assign(t=[date(2024, 1, day) for day in range(1, 8)])
    found = problems(tmp_path, spec=saved(tmp_path, suffix, dated))
    assert "'2024-01-01'" in found[0].cause
    assert "a date stands where a number belongs" in found[0].cause


@pytest.mark.parametrize("suffix", [*WRITERS, "sas7bdat"])
@pytest.mark.parametrize("content", [b"", VISITS.encode()])
def test_a_file_of_another_format_is_refused(tmp_path, suffix, content):
    (tmp_path / f"visits.{suffix}").write_bytes(content)
    (problem,) = problems(tmp_path, spec=SPEC.replace("visits.csv", f"visits.{suffix}"))
    assert f"visits.{suffix} cannot be read as" in problem.cause


@pytest.mark.parametrize(
    ("change", "message"),
    [(lambda b: b[:-100], "cut short"), (lambda b: b + b[240:], "several data sets")],
)
def test_a_transport_file_must_be_one_whole_data_set(tmp_path, change, message):
    spec, path = saved(tmp_path, "xpt", frame()), tmp_path / "visits.xpt"
    path.write_bytes(change(path.read_bytes()))
    assert message in problems(tmp_path, spec=spec)[0].cause


def test_windows_text_in_a_transport_file_needs_its_encoding(tmp_path):
    spec, path = saved(tmp_path, "xpt", frame()).replace("high", "hïgh"), tmp_path / "visits.xpt"
    path.write_bytes(path.read_bytes().replace(b"high", "hïgh".encode("cp1252")))
    assert "encoding: cp1252" in problems(tmp_path, spec=spec)[0].remedy
    cohort = build(tmp_path, spec=spec.replace("time: t", "time: t, encoding: Windows-1252"))
    assert numbers(cohort) == numbers(build(tmp_path))


@pytest.mark.parametrize("suffix", ["xpt", "parquet"])
def test_digits_stored_as_text_never_become_a_slope(tmp_path, suffix):
    table = frame().assign(centre=["701", "701", "701", "702", "702", "710", "710"])
    spec = with_formula("y ~ centre").replace("{marker: [value]}", "{}").partition("survival")[0]
    spec = saved(tmp_path, suffix, table, spec)
    assert "write C(centre)" in problems(tmp_path, spec=spec)[0].remedy
    cohort = build(tmp_path, spec=spec.replace("~ centre", "~ C(centre)"))
    assert cohort.factor_levels == {"centre": {"701": 1, "702": 1, "710": 1}}


def test_sheets_with_titles_gaps_and_numbers_as_text(tmp_path):
    visits = [[cell.replace(".", ",") for cell in row] for row in cells(VISITS)]
    visits = [["Listing 2"], [], *visits[:3], [], *visits[3:]]
    workbook(tmp_path, People=cells(SUBJECTS), Visits=visits)
    spec = SPEC.replace("subjects.csv", "book.xlsx, sheet: people")
    cohort = build(tmp_path, spec=spec.replace("visits.csv", "book.xlsx, sheet: Visits"))
    assert numbers(cohort) == numbers(build(tmp_path))
    assert [(e.file, e.row) for e in cohort.exclusions] == [("book.xlsx [Visits]", 9)]
    assert [each.name for each in cohort.inputs] == ["book_People.csv", "book_Visits.csv"]


def test_a_sheet_of_notes_needs_no_sheet_key(tmp_path):
    workbook(tmp_path, notes=[["id", "the subject"], ["t", "years"]], visits=cells(VISITS))
    cohort = build(tmp_path, spec=SPEC.replace("visits.csv", "book.xlsx"))
    assert numbers(cohort) == numbers(build(tmp_path))


@pytest.mark.parametrize(
    ("source", "message"),
    [("book.xlsx", "several sheets: 'a', 'visits'"), ("book.xlsx, sheet: visit", "Did you mean")],
)
def test_a_sheet_is_never_guessed(tmp_path, source, message):
    workbook(tmp_path, a=cells(VISITS), visits=cells(VISITS))
    assert message in str(problems(tmp_path, spec=SPEC.replace("visits.csv", source))[0])


@pytest.mark.parametrize(
    ("cell", "message"), [("=4*2", "no stored result"), ("#DIV/0!", "where a number belongs")]
)
def test_a_formula_without_a_number_is_not_a_missing_value(tmp_path, cell, message):
    workbook(tmp_path, visits=cells(VISITS.replace("1,3,8", f"1,3,{cell}")))
    (problem,) = problems(tmp_path, spec=SPEC.replace("visits.csv", "book.xlsx"))
    assert (message in problem.cause, problem.rows) == (True, (4,))


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.set_index(["id", "t"]),
        lambda table: table.convert_dtypes(),
        lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
        lambda table: table.astype({"sign": "boolean", "g": "category", "id": float}),
        lambda table: table.astype(object).iloc[::-1],
        lambda table: table.astype("string"),
    ],
)
def test_a_data_frame_stands_in_for_a_file(tmp_path, change):
    spec = SPEC.replace("visits.csv", "absent.csv")
    cohort = from_frames(tmp_path, {"absent.csv": change(frame())}, spec)
    assert numbers(cohort) == numbers(build(tmp_path))
    assert (cohort.inputs[1].file, cohort.inputs[1].name) == (
        "absent.csv (DataFrame)",
        "absent.csv",
    )


def test_single_precision_and_long_ids_keep_their_digits(tmp_path):
    long = 2**60 + 1
    visits = frame().assign(y=np.arange(1, 8, dtype=np.float32) / 10, id=lambda v: v.id + long)
    subjects = frame(SUBJECTS).assign(id=lambda s: s.id + long)
    cohort = from_frames(tmp_path, {"visits.csv": visits, "subjects.csv": subjects})
    assert cohort.dataset.measurements[0].y.tolist() == [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]
    assert cohort.subject_ids[0] == str(long + 1)


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        ({"visits": frame()}, "Did you mean 'visits.csv'?"),
        ({"visits.csv": [1]}, "Give a pandas DataFrame"),
        ({"visits.csv": frame().rename(columns={"dose": "y"})}, "2 columns are called 'y'"),
        ({"visits.csv": frame().assign(y=[[1]] * 7)}, "cannot be read as a table"),
        ({"visits.csv": frame().assign(t=lambda v: pd.to_timedelta(v.t, "D"))}, "number belongs"),
    ],
)
def test_bad_frames_are_refused(tmp_path, frames, message):
    with pytest.raises(InputError) as caught:
        from_frames(tmp_path, frames)
    assert message in str(caught.value)


@pytest.mark.parametrize("suffix", ["csv", *WRITERS])
@pytest.mark.parametrize(("limit", "value"), [("ROWS", 6), ("CELLS", 30)])
def test_a_table_over_a_limit_is_refused(tmp_path, monkeypatch, suffix, limit, value):
    spec = SPEC if suffix == "csv" else saved(tmp_path, suffix, frame())
    monkeypatch.setattr(limits, limit, value)
    assert f"limit of {value} {limit.lower()}" in problems(tmp_path, spec=spec)[0].cause


@pytest.mark.skipif(not CDISC.exists(), reason="the CDISC pilot data are not beside the checkout")
def test_adam_works_as_delivered():
    cohort = build_cohort(load_spec(CDISC))
    late = [each for each in cohort.exclusions if "after the end" in each.reason]
    events = int((cohort.dataset.follow_up.cause == 0).sum())
    assert (len(cohort.subject_ids), events, len(late)) == (254, 152, 313)


def with_cell(folder, cell, settings):
    """The visits, with this XML for y = 8 and for the workbook's calculation settings."""
    spec, path = saved(folder, "xlsx", frame()), folder / "visits.xlsx"
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, xml in parts.items():
            xml = re.sub(r'<c r="C4".*?</c>', f'<c r="C4"{cell}</c>', xml)
            archive.writestr(name, re.sub("<calcPr.*?/>", settings, xml))
    return spec


AWAITING, COMPUTED = '<calcPr fullCalcOnLoad="1"/>', '<calcPr calcId="191029"/>'


@pytest.mark.parametrize(
    ("cell", "settings"),
    [
        pytest.param("><f>4*2</f><v>0</v>", AWAITING, id="XlsxWriter"),
        pytest.param(' t="str"><f>4*2</f>', "", id="openxlsx"),
        pytest.param(' t="str"><f>4*2</f>', COMPUTED, id="openxlsx, added to a saved workbook"),
        pytest.param('><f t="array" ref="C4:C4">4*2</f><v>0</v>', AWAITING, id="an array"),
    ],
)
def test_a_placeholder_is_not_a_formulas_result(tmp_path, cell, settings):
    (problem,) = problems(tmp_path, spec=with_cell(tmp_path, cell, settings))
    assert ("no stored result" in problem.cause, problem.rows) == (True, (4,))


@pytest.mark.parametrize(
    ("cell", "settings", "y"),
    [
        ("><f>4-4</f><v>0</v>", COMPUTED, [1.5, 2, 0, 4]),
        ("><f>4*2</f><v>8</v>", AWAITING, [1.5, 2, 8, 4]),
        (' t="str"><f>""</f><v></v>', COMPUTED, [1.5, 2, 4, 3]),
    ],
)
def test_a_computed_formula_gives_its_result(tmp_path, cell, settings, y):
    cohort = build(tmp_path, spec=with_cell(tmp_path, cell, settings))
    assert cohort.dataset.measurements[0].y[:4].tolist() == y


@pytest.mark.parametrize("suffix", ["xpt", "parquet"])
@pytest.mark.parametrize("where", ["region != 'EU'", "region == 'NA'"])
def test_in_a_typed_file_na_is_a_text(tmp_path, suffix, where):
    subjects = frame(SUBJECTS).assign(region=["NA", "NA", "NA", "EU"])
    WRITERS[suffix](subjects, tmp_path / f"subjects.{suffix}")
    spec = with_where(where).replace("subjects.csv", f"subjects.{suffix}").replace(" + age", "")
    assert build(tmp_path, spec=spec).subject_ids == ("1", "2", "3")


def test_na_among_numbers_stored_as_text_is_refused_and_an_empty_text_is_missing(tmp_path):
    spec = saved(tmp_path, "xpt", frame().assign(y=["1", "2", "NA", "", "3", "1", "6"]))
    (problem,) = problems(tmp_path, spec=spec)
    assert ("is not a missing value" in problem.cause, problem.rows) == (True, (3,))


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_delta_encoded_text_is_read(tmp_path, encoding):
    path = tmp_path / "visits.parquet"
    frame().to_parquet(path, use_dictionary=False, column_encoding={"g": encoding})
    cohort = build(tmp_path, spec=SPEC.replace("visits.csv", path.name))
    assert numbers(cohort) == numbers(build(tmp_path))


@pytest.mark.parametrize("ids", [pd.RangeIndex(4, 0, -1), pd.Index([10, 3, 2, 1])])
def test_an_id_saved_as_the_index_is_a_column(tmp_path, ids):
    subjects = frame(SUBJECTS).drop(columns="id").iloc[::-1].set_axis(ids.rename("id"))
    subjects.to_parquet(tmp_path / "subjects.parquet")
    cohort = build(tmp_path, spec=SPEC.replace("subjects.csv", "subjects.parquet"))
    assert numbers(cohort)[1:] == numbers(build(tmp_path))[1:]
    assert cohort.subject_ids == ("1", "2", "3", str(ids[0]))


@pytest.mark.parametrize(
    ("form", "first"),
    [
        *((form, "'1960-01-02'") for form in ("MONYY7.", "WORDDATE18.", "NLDATE20.", "JULIAN7.")),
        *((form, "'1960-01-02'") for form in ("YYQ6.", "YYMMDDC10.", "EURDFDE9.")),
        ("NLDATM30.", "'1960-01-01T00:00:01'"),
    ],
)
def test_every_sas_date_format_marks_a_date(tmp_path, form, first):
    formats = {"t": form, "y": "BEST12."}
    pyreadstat.write_xport(frame(), tmp_path / "visits.xpt", variable_format=formats)
    problem = problems(tmp_path, spec=SPEC.replace("visits.csv", "visits.xpt"))[0]
    assert first in problem.cause
    assert "a date stands where a number belongs" in problem.cause


@pytest.mark.parametrize("encoding", ["euc-jp", "shift_jis", "EUC_KR"])
def test_east_asian_text_in_sas_files(tmp_path, encoding):
    shutil.copy(Path(__file__).parents[1] / "samples/visits.sas7bdat", tmp_path)
    saved(tmp_path, "xpt", frame())
    for path in (tmp_path / "visits.xpt", tmp_path / "visits.sas7bdat"):
        path.write_bytes(path.read_bytes().replace(b"high", "重度".encode(encoding)))
        spec = SPEC.replace("visits.csv", f"{path.name}, encoding: {encoding}")
        assert numbers(build(tmp_path, spec.replace("high", "重度"))) == numbers(build(tmp_path))


def test_a_label_in_a_transport_file_needs_no_encoding(tmp_path):
    path = tmp_path / "visits.xpt"
    pyreadstat.write_xport(frame(), path, column_labels={"y": "ug/L"})
    path.write_bytes(path.read_bytes().replace(b"ug/L", "µg/L".encode("cp1252")))
    cohort = build(tmp_path, spec=SPEC.replace("visits.csv", path.name))
    assert numbers(cohort) == numbers(build(tmp_path))
