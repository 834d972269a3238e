"""From a model to the stamped files of one language."""

from collections.abc import Sequence
from dataclasses import replace
from pkgutil import resolve_name

from dapgc.emit.emit_options import EmitOptions, KnownAnswer
from dapgc.emit.names import c_prefix
from dapgc.emit.stamp import stamped
from dapgc.emit.targets import target_of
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
    target = target_of(lang)
    answers = list(known_answers) if options.self_test else []
    if options.self_test and not answers:
        raise DapgcError("a self-test needs rows with known answers")
    options = replace(options, name=c_prefix(options.name))
    renderer, plan = (
        (target.render_stream, lower_stream(model)) if model.stream else (target.render, lower(model))
    )
    files = resolve_name(renderer)(plan, options, traced, answers)
    return {name: stamped(name, text, model, lang, options) for name, text in files.items()}
