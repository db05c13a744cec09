"""Arrow must read texts exactly as Python does."""

import csv
import io
import re
import sys

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jmreport.data.readers.cells import Cells, gather_columns
from jmreport.data.readers.values import as_numbers, natural_order
from jmreport.data.storage.stored import stored_csv


def test_numbers_are_those_of_pythons_float_to_the_last_bit():
    rng = np.random.default_rng(1)
    values = rng.normal(size=2000) * 10.0 ** rng.integers(-300, 300, 2000)
    texts = [format(value, form) for value in values for form in ("", "+.25E", ".3f")]
    texts += ["+1", "5.", "-.5", "007", "-0", "1e-999", "5e-324", "9007199254740993"]
    assert as_numbers(Cells.of(texts)).tobytes() == np.array(list(map(float, texts))).tobytes()
    others = ["1e999", "inf", "1_0", "0x10", "١", "1e", "1\n2", "--1", ""]
    assert np.isnan(as_numbers(Cells.of(others))).all()
    assert as_numbers(Cells.of(["−2.5e−1"])).tolist() == [-0.25]


def test_the_spaces_taken_off_are_pythons():
    letters = (chr(code) for code in range(sys.maxunicode // 16) if not 0xD800 <= code < 0xE000)
    texts = [f"{letter}a{letter}" for letter in letters]
    assert Cells.of(texts).as_list() == [text.strip() for text in texts]


def test_columns_longer_than_a_batch_are_gathered_and_stored_whole():
    rows = [[str(k), "unused", ("=a", "-1", "'b", "")[k % 4]] for k in range(10_003)]
    columns = dict(zip("km", gather_columns(rows, [0, 2]), strict=True))
    guarded = {"=a": "'=a", "'b": "''b"}
    expected = [["k", "m"], *([k, guarded.get(mark, mark)] for k, _, mark in rows)]
    assert list(csv.reader(io.StringIO(stored_csv(columns).decode()))) == expected


@given(st.lists(st.text("019aB- ", max_size=6)))
def test_ids_sort_by_their_words_and_the_values_of_their_numbers(ids):
    def plainly(text):
        parts = re.split("([0-9]+)", text.casefold())
        return [int(part) if k % 2 else part for k, part in enumerate(parts)], text

    assert sorted(ids, key=natural_order) == sorted(ids, key=plainly)
