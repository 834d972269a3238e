"""Copying definitions from a runtime source file into an emitted module."""

import ast
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import Any


@cache
def excerpt(file_name: str, *names: str) -> tuple[list[str], str]:
    """The import lines, and the source of these top-level names and of all that they use, in file order."""
    source = _without_annotations(files("dapgc.runtime").joinpath(file_name).read_text("ascii"))
    lines = source.splitlines(keepends=True)
    wanted, imports, parts = set(names), [], []
    body: list[Any] = ast.parse(source).body
    # A definition uses only those above it, so one pass upwards finds them all.
    for before, node in reversed(list(pairwise(body))):
        if wanted.isdisjoint(_defined(node)):
            continue
        if isinstance(node, ast.Import | ast.ImportFrom):
            imports.append(ast.unparse(node))
        else:
            wanted |= {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
            # The comment and the blank lines above it come along.
            parts.append("".join(lines[before.end_lineno : node.end_lineno]))
    return imports[::-1], "".join(reversed(parts)).strip()


def _defined(node: ast.stmt) -> Iterator[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        yield node.name
        return
    for each in ast.walk(node):
        if isinstance(each, ast.alias):
            yield each.name
        elif isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store):
            yield each.id


def _without_annotations(source: str) -> str:
    """They name modules that MicroPython lacks, in a syntax that older Pythons lack."""
    lines = source.splitlines(keepends=True)
    found = (
        getattr(node, "annotation", getattr(node, "returns", None)) for node in ast.walk(ast.parse(source))
    )
    for each in sorted(filter(None, found), key=lambda each: -each.col_offset):
        line = lines[each.lineno - 1]
        lines[each.lineno - 1] = line[: each.col_offset].rstrip(":-> ") + line[each.end_col_offset :]
    return "".join(lines)
