import pickle

import numpy as np
import pytest

from jmreport.errors import InputError
from tests.data.studies import SPEC, build, used_tables

COR = "cor(a.Intercept,a.year)"


def importing(folder, section, text):
    (folder / "made.csv").write_text(text)
    cohort = build(folder, spec=SPEC + f"{section}: {{file: made.csv}}\n")
    return pickle.loads(pickle.dumps(cohort))


@pytest.mark.parametrize(
    "text",
    [
        f'"","Parameter",estimate,SE\n1, a.year ,.5,.25\n2,log_likelihood,-9,\n3,"{COR}",-1e-1,NA',
        f"parameter;estimate;se;z\na.year;0,5;0,25;2\nlog_likelihood;;;\n{COR};-0,1;;\n",
    ],
)
def test_estimates_are_read_as_they_were_saved(tmp_path, text):
    cohort = importing(tmp_path, "estimates", text)
    read = cohort.imported_estimates
    assert (read.file, read.names, read.rows) == ("made.csv", ("a.year", COR), (2, 4))
    assert read.values.tolist() == [0.5, -0.1]
    np.testing.assert_array_equal(read.errors, [0.25, np.nan])
    assert (cohort.exclusions[-1].file, cohort.exclusions[-1].row) == ("made.csv", 3)
    assert used_tables(cohort)["made.csv"].shape == (2, 3)
    assert (cohort.inputs[-1].rows, cohort.imported_draws) == (3, None)


def test_standard_errors_are_optional(tmp_path):
    cohort = importing(tmp_path, "estimates", "parameter,estimate\na,1\n")
    assert cohort.imported_estimates.errors is None


def test_draws_are_gathered_by_chain_in_the_order_of_the_file(tmp_path):
    text = f'"",.chain,.draw,lp__,a.Year,"{COR}"\n'
    text += "1,10,1,NA,1,0.1\n2,2,2,-3,2,0.2\n3,10,3,-3,3,0.3\n4,2,4,-3,4,0.4\n"
    cohort = importing(tmp_path, "posterior", text)
    read = cohort.imported_draws
    assert (read.names, read.rows, read.errors) == (("a.Year", COR), (3, 5, 2, 4), None)
    assert read.values.tolist() == [[[2, 0.2], [4, 0.4]], [[1, 0.1], [3, 0.3]]]
    stored = used_tables(cohort)["made.csv"]
    assert list(stored) == [".chain", "a.Year", COR]
    again = importing(tmp_path, "posterior", stored.to_csv(index=False)).imported_draws
    assert again.values.tolist() == read.values.tolist()


@pytest.mark.parametrize(
    "text",
    [
        f"Draws of the model\n\na.x;{COR}\n1,5e-3;0,25\n2;-0,5\n",
        f"a.x\t{COR}\n0.0015\t0.25\n2\t-0.5\n",
        f',a.x,"{COR}"\nV1,1.5e-3,2.5e-1\nV2,2,-0.5\n',
    ],
)
def test_draws_are_read_as_they_were_saved(tmp_path, text):
    read = importing(tmp_path, "posterior", text).imported_draws
    assert read.names == ("a.x", COR)
    assert read.values.tolist() == [[[0.0015, 0.25], [2, -0.5]]]


HEAD = "parameter,estimate,se\n"
REFUSALS = [
    ("estimates", "parameter,estimates\na,1\n", "Did you mean 'estimates'?"),
    ("estimates", "term,estimate\na,1\n", "line 1: There is no column 'parameter'"),
    ("estimates", HEAD + "log_likelihood,1,\n", "The file has no estimate"),
    ("estimates", HEAD + ",1,1\n", "row 2: The parameter has no name"),
    ("estimates", HEAD + "a,1,\nb,2,\na,1,\n", "rows 2, 4: The parameter 'a' has more than one"),
    ("estimates", HEAD + "a,1,\nb,NA,\n", "row 3: The estimate of 'b' is missing"),
    ("estimates", HEAD + "a,Inf,\n", "row 2: The estimate of 'a' is 'Inf'"),
    ("estimates", HEAD + "a,1,-1\n", "row 2: The standard error of 'a' is '-1'"),
    ("estimates", HEAD + "a,1,1e999\n", "row 2: The standard error of 'a' is '1e999'"),
    ("estimates", HEAD + f"{COR},0.5,0.1\n", "quote any value that holds ','"),
    ("posterior", "chain,draw\n1,1\n1,2\n", "The file names no parameter"),
    ("posterior", "1,2\n3,4\n5,6\n", "names no parameter"),
    ("posterior", "a,b,a\n1,2,3\n4,5,6\n", "line 1: The parameter 'a' has more than one column"),
    ("posterior", "a,b\n1,2\n", "only one draw"),
    ("posterior", "a,b\n1,2\n3,\n4,-inf\n", "rows 3, 4: A draw of 'b' is missing, '-inf'"),
    ("posterior", "chain,a\n1,2\n,3\n", "row 3: The draw has no chain"),
    ("posterior", "chain,a\n1,2\n1,3\n2,4\n", "number of draws: 2 in '1', 1 in '2'"),
]


@pytest.mark.parametrize(("section", "text", "message"), REFUSALS, ids=[r[2] for r in REFUSALS])
def test_a_bad_file_is_refused(tmp_path, section, text, message):
    with pytest.raises(InputError) as caught:
        importing(tmp_path, section, text)
    assert message in str(caught.value)


def test_a_missing_file_is_laid_at_its_key(tmp_path):
    with pytest.raises(InputError, match=r"line 17: posterior\.file: There is no file"):
        build(tmp_path, spec=SPEC + "posterior: {file: draws.csv}\n")
