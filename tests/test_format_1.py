"""Models that the first release saved, with what it predicted for every eighth row of the example table."""

import json
from pathlib import Path

import pytest

from dapgc import DapgcError, api
from tests.commands import PENGUINS, run

FOLDER = Path(__file__).parent / "format-1"
HASHES = {"species": "0f08f3b3f43f8f4d", "paper": "37bc82a7c699c0ef", "island": "b3c890027840f281"}


@pytest.mark.parametrize("name", HASHES)
def test_it_gives_the_recorded_answers_and_hash_and_verifies(name):
    header, *lines = run("predict", FOLDER / f"{name}.model", PENGUINS, "--proba").stdout.splitlines()
    assert [header, *lines[::8]] == (FOLDER / f"{name}.expected.csv").read_text().splitlines()
    model = api.load(FOLDER / f"{name}.model")
    assert model.hash == HASHES[name]
    assert api.verify(model, PENGUINS).ok


@pytest.mark.parametrize("name", HASHES)
def test_it_is_saved_again_whole_as_format_2(name, tmp_path):
    old = json.loads((FOLDER / f"{name}.model").read_text())
    api.save(api.load(FOLDER / f"{name}.model"), tmp_path / "model")
    new = json.loads((tmp_path / "model").read_text())
    assert (old["version"], new["version"]) == (1, 2)
    assert new["model"]["training"].pop("ran_out_of_time") is False
    assert new["model"]["training"].pop("operating_point") is None
    assert {point.pop("rows_digest") for point in new["model"]["front"]} == {""}
    assert {point.pop("build") for point in new["model"]["front"]} == {None}
    assert set(new["model"].pop("deployment").values()) == {None, "int32"}
    assert new["model"].pop("stream") is None
    assert new["model"] == old["model"]


def test_its_header_does_not_pass_for_format_2(tmp_path):
    (tmp_path / "model").write_text(
        (FOLDER / "paper.model").read_text().replace('"version":1', '"version":2')
    )
    with pytest.raises(DapgcError, match="fraction_bits"):
        api.load(tmp_path / "model")
