"""From a model to the stamped files of one language."""

from collections.abc import Sequence
from dataclasses import replace
from pkgutil import resolve_name

from dapgc.emit.emit_options import EmitOptions, KnownAnswer
from dapgc.emit.names import c_prefix
from dapgc.emit.stamp import stamped
from dapgc.emit.targets import TARGETS
from dapgc.errors import DapgcError
from dapgc.lowering import lower
from dapgc.lowering.measure_table import lower_stream
from dapgc.model import Model


def render(
    model: Model,
    lang: str,
    options: EmitOptions,
    *,
    traced: bool = False,
    known_answers: Sequence[KnownAnswer] = (),
) -> dict[str, str]:
    """The text of each file, by name. A traced build reports every node that it visits."""
    if lang not in TARGETS:
        raise DapgcError(f"the language must be one of {', '.join(TARGETS)}, not {lang!r}")
    answers = list(known_answers) if options.self_test else []
    if options.self_test and not answers:
        raise DapgcError("a self-test needs rows with known answers")
    options = replace(options, name=c_prefix(options.name))
    if model.stream:
        if not (render_stream := TARGETS[lang].render_stream):
            raise DapgcError(f"a model of windows cannot be emitted as {lang}")
        files = resolve_name(render_stream)(lower_stream(model), options, traced, answers)
    else:
        files = resolve_name(TARGETS[lang].render)(lower(model), options, traced, answers)
    return {name: stamped(text, model, lang, options) for name, text in files.items()}
