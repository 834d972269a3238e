"""Compiled loops run whatever the state of their cache, and never from a stale one."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.commands import PENGUINS, QUICK, run, start

PACKAGE = Path(__file__).parent.parent / "dapgc"
FILES = 10


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    """Enough files to be worth compiling for, and their predictions."""
    folder = tmp_path_factory.mktemp("expected")
    (folder / "rows").mkdir()
    for number in range(FILES):
        shutil.copy(PENGUINS, folder / "rows" / f"{number}.csv")
    run("train", PENGUINS, "-o", folder / "model", *QUICK)
    header, *lines = run("predict", folder / "model", PENGUINS).stdout.splitlines()
    return folder / "rows", [header, *lines * FILES]


@pytest.fixture
def install(tmp_path):
    """A folder with a copy of the package, which Python prefers when it runs there."""
    shutil.copytree(PACKAGE, tmp_path / "dapgc", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def environment(install):
    """No folder can be made under a file, even by root."""
    nowhere = str(install / "dapgc" / "__init__.py")
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], nowhere)
    return {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")} | homes


def check_train_and_predict(install, expected):
    large, predictions = expected
    for arguments in (("train", PENGUINS, "-o", "model", *QUICK), ("predict", "model", large)):
        process = start(*arguments, cwd=install, env=environment(install))
        output, errors = process.communicate()
        assert process.returncode == 0, errors
    assert output.splitlines() == predictions


def test_a_read_only_install_needs_no_home(install, expected):
    for source in list(install.rglob("__init__.py")):
        source.with_name("__pycache__").touch()
    check_train_and_predict(install, expected)


def test_empty_cache_files_are_replaced_and_unwritable_ones_are_passed_over(install, expected):
    check_train_and_predict(install, expected)
    assert {path.parent.parent.name for path in install.rglob("*.nbc")} == {"kernel", "paper", "predictor"}
    for pattern in ("*.nbi", "*.nbc"):
        for path in install.rglob(pattern):
            path.write_bytes(b"")
        check_train_and_predict(install, expected)
        assert all(path.stat().st_size for path in install.rglob("*.nb?"))
    for path in list(install.rglob("*.nb?")):
        path.unlink()
        path.mkdir()
    check_train_and_predict(install, expected)


def test_an_edit_to_a_module_that_a_loop_inlines_takes_effect(install):
    package = install / "dapgc"
    (package / "middle.py").write_text("from dapgc import inner\nVALUE = inner.VALUE\n")
    (package / "outer.py").write_text(
        "from dapgc.jit import jit\nfrom dapgc.middle import VALUE\n@jit()\ndef loop():\n    return VALUE\n"
    )
    command = [sys.executable, "-B", "-c", "from dapgc.outer import loop; print(loop())"]
    for value in (1, 2):
        (package / "inner.py").write_text(f"VALUE = {value}\n")
        assert int(subprocess.check_output(command, cwd=install, env=environment(install))) == value
        assert list(package.glob("__pycache__/outer*.nbc"))


def test_the_warm_up_compiles_every_loop_of_the_default_search():
    """One that it missed would compile on the clock of --time."""
    code = """
import gc, numba, numpy as np
from dapgc import api
from dapgc.search.warm_up import warm_up

def compiled():
    loops = (each for each in gc.get_objects() if type(each) is numba.core.registry.CPUDispatcher)
    return {(each.__name__, str(kind)) for each in loops for kind in each.signatures}

warm_up("default")
before, X = compiled(), np.random.default_rng(0).normal(size=(6000, 3))
api.train(api.read(X, (X[:, 0] * X[:, 1] > 0) + (X[:, 2] ** 2 > 1)), api.TrainOptions(max_bytes=60))
print(len(before) > 5, compiled() - before)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True set()\n"
