"""Data flows one way, and so do imports."""

import ast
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
