"""An install has every library that dapgc imports."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
REQUIRED = {each.name: each.specifier for each in map(Requirement, PROJECT["dependencies"])}
# Only --dask needs it, and says how to install it.
OPTIONAL = {"distributed"}


def imported_modules():
    for path in [*(ROOT / "dapgc").rglob("*.py"), *(ROOT / "runtime").rglob("*.py")]:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.split(".")[0]


def test_the_declared_libraries_are_those_that_are_imported():
    modules = set(imported_modules()) - {*sys.stdlib_module_names, *OPTIONAL, "dapgc"}
    owners = packages_distributions()
    assert {owners[module][0].lower() for module in modules} == set(REQUIRED)


def test_xopen_is_new_enough_to_read_zstd_with_no_extra():
    assert "2.0.2" not in REQUIRED["xopen"]
