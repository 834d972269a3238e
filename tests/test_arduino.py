"""The library's example builds with the Arduino IDE's own builder, and runs on an emulated Uno."""

import re

import numpy as np
import pytest

from dapgc import api
from dapgc.chips.tools import run_tool
from dapgc.errors import DapgcError
from dapgc.verify import verify
from tests.commands import run as command
from tests.emitted import expected
from tests.test_languages import odd_model
from tests.test_stream_code import stream_model
from tests.verify_models import centroid_model, rare_model

BUILDER = [
    *("arduino-builder", "-compile", "-warnings", "all", "-fqbn", "arduino:avr:uno"),
    *("-hardware", "/usr/share/arduino/hardware", "-hardware", "/usr/share/arduino-builder"),
    *("-tools", "/usr/share/arduino-builder"),
    # Debian's core needs this for any sketch, since its compiler defines it for C alone.
    *("-prefs", "compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__"),
]


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    """Gives what a library's example prints, up to a line that holds `last`."""
    build = tmp_path_factory.mktemp("build")

    def build_and_run(model, folder, last, **options):
        api.emit(model, "arduino", folder, name="gauge", **options)
        (sketch,) = folder.glob("gauge/examples/*/*.ino")
        status, said = run_tool([*BUILDER, "-libraries", folder, "-build-path", build, sketch])
        assert status == 0 and not re.search(r"gauge.*(warning|WARNING)|WARNING.*gauge", said), said
        uno = ["simavr", "-m", "atmega328p", "-f", "16000000", build / f"{sketch.name}.elf"]
        return run_tool(uno, seconds=60, stop_at=last)[1]

    return build_and_run


def test_the_example_classifies_its_readings(printed, tmp_path):
    model = rare_model()
    api.emit(model, "arduino", tmp_path, name="gauge")
    sketch = (tmp_path / "gauge/examples/classify/classify.ino").read_text()
    readings = dict(re.findall(r"inputs\[GAUGE_SLOT_(\w+)\] = (.*?);", sketch))
    assert list(readings) == ["LOAD", "DEPTH", "COLOUR", "TIME", "WIDTH"]
    assert readings.pop("COLOUR") == "GAUGE_CATEGORY_COLOUR_RED"
    row = np.float32([[readings.get(slot.name.upper(), 0) for slot in model.schema.slots]])
    label = model.schema.labels[expected(model, row)[0][0]]
    assert "self-test passed" in printed(model, tmp_path, label, self_test=True)


def test_the_example_of_a_stream_pushes_integers(printed, tmp_path):
    said = printed(stream_model(16, 8), tmp_path, ".", int_type="int16")
    assert re.search(r"m[xyz]\.", said)


def test_users_text_stays_text(printed, tmp_path):
    assert '"\\' in printed(odd_model(), tmp_path, ".", optimize="size")


def test_verify_finds_a_library_and_leaves_its_sketch_to_the_user(tmp_path):
    model = centroid_model(0, 3, 2)
    paths = {path.name: path for path in api.emit(model, "arduino", tmp_path)}
    paths["classify.ino"].write_text("// mine")
    for place in tmp_path, tmp_path / "model", paths["model.h"]:
        (check,) = verify(model, files=place).checks
        assert check.ok and check.name == f"arduino, speed ({paths['model.c']})"
    assert verify(model, files=tmp_path, chip="avr").checks[0].usage
    with pytest.raises(DapgcError, match=r"classify\.ino was not generated"):
        api.emit(model, "arduino", tmp_path)
    source = paths["model.c"].read_text()
    paths["model.c"].write_text(source.replace("> best", ">= best"))
    assert verify(model, files=tmp_path).differences


def test_a_library_goes_into_libraries_where_the_model_has_its_name(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    api.save(centroid_model(0, 3, 2), "model")
    assert "libraries/model/library.properties" in command("emit", "--lang", "arduino").output
    assert "(libraries/model/src/model.c)" in command("verify", "--lang", "arduino").output
    with pytest.raises(DapgcError, match="at most 63"):
        api.emit(api.load("model"), "arduino", name="n" * 64)
