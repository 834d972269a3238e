"""Data flows one way, and so do imports."""

import ast
import re
from collections import Counter
from pathlib import Path

PACKAGE = Path(__file__).parent.parent / "dapgc"
LAYERS = [
    "errors limits runtime wording",
    "files jit options",
    "model",
    "vectors",
    "table",
    "encoding",
    "search",
    "lowering",
    "predictor emit",
    "chips",
    "verify training views",
    "api",
    "estimator cli",
    "__init__ __main__",
]
HEIGHT = {name: height for height, layer in enumerate(LAYERS) for name in layer.split()}


def imported_parts(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        yield from (name.split(".")[1] for name in names if name.startswith("dapgc."))


def test_every_import_points_to_a_lower_layer():
    edges = {
        (path.relative_to(PACKAGE).parts[0].removesuffix(".py"), imported)
        for path in PACKAGE.rglob("*.py")
        for imported in imported_parts(path.read_text())
    }
    assert ("emit", "lowering") in edges
    assert [(own, other) for own, other in edges if own != other and HEIGHT[other] >= HEIGHT[own]] == []


def test_no_file_or_class_name_is_used_twice():
    paths = [path for path in PACKAGE.rglob("*.py") if path.name != "__init__.py"]
    trees = (ast.parse(path.read_text()) for path in paths)
    classes = [node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef)]
    names = Counter([*(path.name for path in paths), *(name.lstrip("_") for name in classes)])
    assert [name for name, count in names.items() if count > 1] == []


def test_only_the_encoder_the_compact_table_and_tuned_c_name_a_kind_of_feature():
    pattern = re.compile(r"^from dapgc\.model\S* import [^\n]*\b(Window|Equals|Difference)\b", re.MULTILINE)
    naming = {
        path.name
        for path in PACKAGE.rglob("*.py")
        if path.parent.name != "encoding" and pattern.search(path.read_text())
    }
    # The warm-up makes up a table of its own.
    assert naming == {"input_table.py", "tuned_features.py", "warm_up.py"}
