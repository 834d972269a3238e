"""A model as standalone source code."""

from collections.abc import Sequence
from dataclasses import replace

from dapgc.emit.c.sources import render_c
from dapgc.emit.emit_options import EmitOptions
from dapgc.emit.known import KnownAnswer
from dapgc.emit.names import c_prefix
from dapgc.emit.python.module_parts import script_rows
from dapgc.emit.python.numpy_module import render_numpy
from dapgc.emit.python.plain_module import render_python
from dapgc.emit.stamp import Stamp, read_stamp, stamped, write_files
from dapgc.errors import DapgcError
from dapgc.lowering import lower
from dapgc.model import Model

__all__ = ["EmitOptions", "Stamp", "c_prefix", "read_stamp", "render", "script_rows", "write_files"]

_BACK_ENDS = {"c": render_c, "python": render_python, "numpy": render_numpy}


def render(
    model: Model,
    lang: str,
    options: EmitOptions,
    *,
    traced: bool = False,
    known_answers: Sequence[KnownAnswer] = (),
) -> dict[str, str]:
    """The text of each file, by name. A traced build reports every node that it visits."""
    if lang not in _BACK_ENDS:
        raise DapgcError(f"the language must be one of {', '.join(_BACK_ENDS)}, not {lang!r}")
    answers = list(known_answers) if options.self_test else []
    if options.self_test and not answers:
        raise DapgcError("a self-test needs rows with known answers")
    options = replace(options, name=c_prefix(options.name))
    files = _BACK_ENDS[lang](lower(model), options, traced, answers)
    return {name: stamped(text, model, lang, options) for name, text in files.items()}
