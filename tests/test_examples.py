"""The examples build and run by the commands in their README."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"
COMMANDS = "".join(
    re.findall(r"```sh\n(.*?)```", (EXAMPLES / "README.md").read_text(), re.DOTALL)
).splitlines()


def run(command, folder):
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        f"({command}) 2>&1",
        shell=True,
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """A clean copy, with the one model that all three would train already in place."""
    products = shutil.ignore_patterns("build", "model", "penguins.[ch]", "motions.[ch]", "*.o", "*.elf")
    folder = shutil.copytree(EXAMPLES, tmp_path_factory.mktemp("copy") / "examples", ignore=products)
    run("make -C cortex-m model", folder)
    (folder / "host" / "build").mkdir()
    for other in ("arduino", "host/build"):
        shutil.copy(folder / "cortex-m" / "model", folder / other)
    return folder


@pytest.mark.parametrize("example", ["host", "cortex-m", "arduino"])
def test_an_example_verifies_its_code_and_names_three_penguins(examples, example):
    (command,) = (line for line in COMMANDS if f" {example} " in line)
    _, verified, afterwards = run(command, examples).partition("OK: the emitted code agrees")
    assert verified
    assert re.findall("Adelie|Gentoo|Chinstrap", afterwards) == ["Adelie", "Gentoo", "Chinstrap"]
    assert example == "host" or "self-test passed" in afterwards


@pytest.mark.parametrize("example", ["cortex-m", "arduino"])
def test_make_leaves_a_model_alone_that_has_its_c_beside_it(examples, example, tmp_path):
    original = (examples / "cortex-m" / "model").read_bytes()
    (tmp_path / "model").write_bytes(original)
    run("dapgc emit model --lang c && cc -c model.c", tmp_path)
    assert "self-test passed" in run(f"make -C {examples / example} run MODEL=$PWD/model", tmp_path)
    assert (tmp_path / "model").read_bytes() == original


@pytest.mark.parametrize("chip", ["cortex-m0", "arduino"])
def test_the_stream_example_verifies_its_code_and_follows_four_activities(examples, chip):
    (command,) = (line for line in COMMANDS if line.endswith(f"motions {chip}"))
    _, verified, afterwards = run(command, examples).partition("OK: the emitted code agrees")
    activities = ["Standing", "Running", "Walking", "Badminton"]
    assert verified and re.findall("|".join(activities), afterwards) == activities
