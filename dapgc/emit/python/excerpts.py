"""Copying definitions from a runtime source file into an emitted module."""

import ast
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import Any


@cache
def excerpt(file_name: str, *names: str) -> tuple[list[str], str]:
    """The import lines, and the source of these top-level names and of all that they use, in file order."""
    source = files("dapgc.runtime").joinpath(file_name).read_text("utf-8")
    lines = source.splitlines(keepends=True)
    wanted, imports, parts = set(names), [], []
    body: list[Any] = ast.parse(source).body
    # A definition uses only those above it, so one pass upwards finds them all.
    for before, node in reversed(list(pairwise(body))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            if wanted & {alias.name for alias in node.names}:
                imports.append(ast.unparse(node))
        elif (ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) else node.name) in wanted:
            wanted |= {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
            # The comment and the blank lines above it come along.
            parts.append("".join(lines[before.end_lineno : node.end_lineno]))
    return imports[::-1], "".join(reversed(parts)).strip()
