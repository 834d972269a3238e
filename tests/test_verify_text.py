"""Verification gives the modules the rows as they were written, and so sees how they read them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from dapgc import api
from dapgc.emit.rendering import render
from dapgc.table import ReadOptions
from tests.test_one_answer import category_model, number_model, with_schema

FIRMS = category_model(["Acme Inc", "Bolt", "2"])
KEEPS_PERIODS = 'folded.endswith(".")', "False"


@pytest.fixture
def verify(monkeypatch):
    """Verifies the modules alone, with a fault planted in their source."""

    def run(model, data, fault=("", ""), langs=("python", "numpy"), **options):
        def faulty_render(*arguments, **rest):
            files = render(*arguments, **rest)
            assert any(fault[0] in text for text in files.values())
            return {name: text.replace(*fault) for name, text in files.items()}

        monkeypatch.setattr("dapgc.verify.subjects.render", faulty_render)
        return api.verify(model, data, langs=langs, options=ReadOptions(**options))

    return run


def write(folder, *lines):
    (folder / "rows.csv").write_text("\n".join(lines) + "\n", "utf-8")
    return folder / "rows.csv"


def test_a_misread_category_is_caught_and_shown(verify, tmp_path):
    path = write(tmp_path, "other,v", "1,Bolt", "1,", "1,Acme Inc.", "1,2.0", "1,Acme Inc.")
    assert [(check.ok, check.verbatim_rows) for check in verify(FIRMS, path).checks] == [(True, 5)] * 2
    for check in verify(FIRMS, path, KEEPS_PERIODS).checks:
        assert (check.differences, check.failure.row, check.failure.inputs) == (2, 3, {"v": "'Acme Inc.'"})


@pytest.mark.parametrize(
    "data",
    [
        pd.DataFrame({"v": [2, None, b"Acme Inc.", True, pd.NA]}),
        pl.DataFrame({"v": ["2", None, "Acme Inc."]}),
        np.array([["2", 0], [None, 0], ["Acme Inc.", 0]], object),
        [{"v": 2}, {"v": None}, {"v": "Acme Inc."}],
    ],
)
def test_a_frame_gives_its_own_values(verify, data):
    assert verify(FIRMS, data).ok
    assert [check.failure.row for check in verify(FIRMS, data, KEEPS_PERIODS).checks] == [3, 3]


def test_an_array_of_indices_goes_by_position(verify):
    verdict = verify(category_model(["red", "green"]), np.array([[1, 0], [0, 0], [np.nan, 0]]))
    assert [(check.ok, check.verbatim_rows) for check in verdict.checks] == [(True, 3)] * 2


def test_of_a_long_file_only_rows_with_something_new_are_added(verify, monkeypatch, tmp_path):
    monkeypatch.setattr("dapgc.table.verbatim._ALL_ROWS_CELLS", 10)
    monkeypatch.setattr("dapgc.verify.checking.batch_rows", lambda model: 300)
    path = write(tmp_path, "v,other", *(f"{n},1" for n in range(900)), "\u22127,1", "\u22128,1")
    assert [check.verbatim_rows for check in verify(number_model(), path).checks] == [13] * 2
    verdict = verify(number_model(), path, ('"\\u2212", "-", 1', '"\\u2212", "999", 1'))
    assert [check.failure.row for check in verdict.checks] == [901] * 2
    verdict = verify(number_model(), path, ('"\\u2212", "-", 1', '"-", "-", 1'))
    assert all("is not a number" in check.problems[0] for check in verdict.checks)


def test_text_that_only_this_file_explains_is_left_out_and_counted(verify, tmp_path):
    path = write(tmp_path, "v;other", "2.500;1", "1,5;1", "broken;1", "7;1")
    verdict = verify(number_model(), path, missing=("Broken",), decimal=",")
    assert [(check.ok, check.verbatim_rows) for check in verdict.checks] == [(True, 2)] * 2
    assert "2 rows went to it as numbers alone" in verdict.notes[0]
    verdict = verify(with_schema(number_model(), decimal=","), path, missing=("Broken",), decimal=",")
    assert [(check.ok, check.verbatim_rows) for check in verdict.checks] == [(True, 3)] * 2


def test_javascript_gets_the_values_as_written_too(verify, tmp_path):
    path, only = write(tmp_path, "other,v", "1,Bolt", "1,", "1,Acme Inc.", "1,2.0"), {"langs": ["javascript"]}
    frame = pd.DataFrame({"v": [np.int8(2), None, b"Acme Inc.", True, pd.NA]})
    for data in path, frame, np.array([["2", 0], [None, 0], ["Acme Inc.", 0]], object):
        assert verify(FIRMS, data, **only).ok
        (check,) = verify(FIRMS, data, (r"/(.)\.$/", "/(.)$/"), **only).checks
        assert (check.differences, check.failure.row) == (1, 3)
