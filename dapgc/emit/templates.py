"""Filling in the templates."""

import re
import textwrap
from collections.abc import Iterable
from functools import cache
from typing import Any

import jinja2

from dapgc.emit.names import c_comment, c_string
from dapgc.lowering import probability
from dapgc.lowering.plan import Plan
from dapgc.model import ops, schema, scores

_WIDTH = 108


def fill_in(name: str, plan: Plan, /, **values: Any) -> str:
    """Every template can also name the parts of the plan, and the constants of the number formats."""
    names = "model", "graph", "vertices", "nodes", "teams", "leaves", "used_slots"
    parts = {part: getattr(plan, part) for part in names}
    return template(name).render(parts, **values)


def template(name: str) -> jinja2.Template:
    return _environment().get_template(name)


def _listed(items: Iterable[object], indent: int = 4) -> str:
    """Items with commas, filling lines that break only between them."""
    lines = [""]
    for item in items:
        if lines[-1] and indent + len(lines[-1]) + len(str(item)) >= _WIDTH:
            lines.append("")
        lines[-1] += f"{item}, "
    return "\n".join(" " * indent + line.rstrip() for line in lines)


def _wrapped(assignment: str, bracketed: bool = False) -> str:
    """An assignment in a function's body, broken before a plus or minus sign. Python needs it bracketed."""
    if bracketed and len(assignment) > _WIDTH - 4:
        assignment = assignment.replace("= ", "= (", 1) + ")"
    unbreakable = re.sub(r" (?![+-] )", "\0", assignment)
    lines = textwrap.wrap(unbreakable, _WIDTH - 4, break_long_words=False, break_on_hyphens=False)
    return "\n        ".join(lines).replace("\0", " ")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(
            [jinja2.PackageLoader(f"dapgc.{name}", "") for name in ("templates", "runtime")]
        ),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    for module in ops, schema, scores, probability:
        environment.globals.update({name: value for name, value in vars(module).items() if name.isupper()})
    environment.filters.update(
        formatted=lambda value, spelling: spelling % value,
        listed=_listed,
        wrapped=_wrapped,
        comment=c_comment,
        c_string=c_string,
        py=ascii,
    )
    return environment
