"""A command loads only the libraries that its table needs."""

import os
import re

from tests.commands import PENGUINS, QUICK, start


def test_training_on_a_small_file_loads_no_library_that_it_does_not_use(tmp_path):
    process = start("train", PENGUINS, *QUICK, cwd=tmp_path, env=os.environ | {"PYTHONVERBOSE": "1"})
    _, errors = process.communicate()
    assert process.returncode == 0, errors
    loaded = set(re.findall(r"^import '(\w+)", errors, re.MULTILINE))
    assert {"numba", "polars"} <= loaded
    assert not loaded & {"chardet", "jinja2", "matplotlib", "pandas", "scipy", "sklearn"}
