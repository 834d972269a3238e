"""A command loads only the libraries that its table needs."""

import os
import re
import subprocess
import sys

from tests.commands import PENGUINS, QUICK, run, start


def test_training_on_a_small_file_loads_no_library_that_it_does_not_use(tmp_path):
    process = start("train", PENGUINS, *QUICK, cwd=tmp_path, env=os.environ | {"PYTHONVERBOSE": "1"})
    _, errors = process.communicate()
    assert process.returncode == 0, errors
    loaded = set(re.findall(r"^import '(\w+)", errors, re.MULTILINE))
    assert {"numba", "polars"} <= loaded
    assert not loaded & {"chardet", "jinja2", "matplotlib", "pandas", "scipy", "sklearn"}


def test_a_loaded_or_unpickled_estimator_predicts_a_small_table_without_numba(tmp_path):
    run("train", PENGUINS, *QUICK, "-o", tmp_path / "model")
    script = f"""
import pickle, sys, pandas
from dapgc import DAPGClassifier
model, frame = DAPGClassifier.load("model"), pandas.read_csv({str(PENGUINS)!r})
assert model.predict(frame).tolist() == pickle.loads(pickle.dumps(model)).predict(frame).tolist()
print(model.predict_proba(frame).shape, "numba" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path) == b"(344, 3) False\n"
