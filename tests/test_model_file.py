import json
import os
import pickle

import pytest

from dapgc.errors import DapgcError
from dapgc.files import replacing
from dapgc.model import model_file
from tests.random_models import random_model


@pytest.mark.parametrize("nodes", [0, 1, 30])
def test_a_saved_model_loads_whole(tmp_path, nodes):
    model = random_model(nodes, nodes=nodes)
    model_file.save(model, tmp_path / "model")
    assert model_file.load(tmp_path / "model") == model
    assert os.listdir(tmp_path) == ["model"]


def node(file, index):
    return file["model"]["front"][0]["graph"]["nodes"][index]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda file: file.update(version=3), "newer"),
        (lambda file: file.update(format="other"), "not a dapgc model"),
        (lambda file: file.update(version=1, fraction_bits=10, accumulator_bits=16), "fraction_bits"),
        (lambda file: node(file, 3).update(below=1), "cycle"),
        (lambda file: node(file, 3).update(below=99), "does not exist"),
        (lambda file: node(file, 0).update(program=[["ADD", 0, 15]] * 200), "overflow"),
        (lambda file: node(file, 0).update(program=[["POW", 0, 1]]), "POW"),
        (lambda file: node(file, 0).update(program=[["ADD", 999, 1]]), "feature"),
        (lambda file: file["model"].update(chosen=4), "chosen"),
        (lambda file: file["model"]["features"][0].update(shift=40), "feature 0"),
    ],
)
def test_a_faulty_file_gets_one_line(tmp_path, damage, words):
    path = tmp_path / "model"
    model_file.save(random_model(0), path)
    file = json.loads(path.read_text())
    damage(file)
    path.write_text(json.dumps(file))
    with pytest.raises(DapgcError, match=words) as error:
        model_file.load(path)
    assert "\n" not in str(error.value)


def test_a_write_that_fails_halfway_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "model"
    path.write_text("earlier")
    with pytest.raises(DapgcError, match="No space"), replacing(path) as stream:
        stream.write(b"half")
        raise OSError(28, "No space left on device")
    assert path.read_text() == "earlier"
    assert os.listdir(tmp_path) == ["model"]


def test_a_model_that_was_pickled_is_saved_alike(tmp_path):
    model = random_model(0, nodes=3)
    model_file.save(model, tmp_path / "own")
    model_file.save(pickle.loads(pickle.dumps(model)), tmp_path / "pickled")
    assert (tmp_path / "pickled").read_bytes() == (tmp_path / "own").read_bytes()
