"""What can be done with a model itself: load it, show it, emit it and verify what is emitted."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dapgc.api.data import Data, PathLike
from dapgc.api.outputs import check_output
from dapgc.api.predicting import evaluate
from dapgc.emit.targets import DEFAULT_LANG, target_of
from dapgc.errors import DapgcError
from dapgc.model import Model, model_file

if TYPE_CHECKING:
    from dapgc.table import ReadOptions
    from dapgc.verify import Verdict

# Each view's module in dapgc.views, and its function there.
VIEWS = {
    "rules": ("rules", "rules"),
    "programs": ("rules", "programs"),
    "front": ("summary", "training_text"),
    "dot": ("diagrams", "dot"),
    "mermaid": ("diagrams", "mermaid"),
    "svg": ("drawing", "svg"),
    "json": ("summary", "summary"),
}


def load(path: PathLike, point: int | None = None) -> Model:
    """`point` picks another graph from the model's size/accuracy front."""
    model = model_file.load(path)
    return model if point is None else model.at_point(point)


def show(model: Model, view: str = "rules") -> str:
    if view not in VIEWS:
        raise DapgcError(f"the views are {', '.join(VIEWS)}, not {view!r}")
    module, function = VIEWS[view]
    shown = getattr(import_module(f"dapgc.views.{module}"), function)(model)
    return json.dumps(shown, indent=2) if view == "json" else shown


def report(model: Model, data: Data = None, *, options: ReadOptions | None = None) -> str:
    """One self-contained HTML page. With labelled `data`, it measures and plots the model on those rows."""
    from dapgc.views.report import report

    return report(model, None if data is None else evaluate(model, data, options=options)[0])


def emit(
    model: Model,
    lang: str = DEFAULT_LANG,
    folder: PathLike = ".",
    *,
    name: str = "model",
    force: bool = False,
    protect: Sequence[PathLike] = (),
    max_flash: int | None = None,
    note: Callable[[str], None] | None = None,
    **options: Any,
) -> list[Path]:
    """Write standalone source files, and return their paths. `options` are fields of `EmitOptions`.

    C is as the model was trained for, but for the options that are given and not None. `max_flash` picks the
    quickest form that fits, by the chip's compiler. `note` is told what the C costs, where that is known.

    A file that dapgc did not generate is replaced only with `force`, and one in `protect` never.
    """
    from dapgc.chips.remembered import settle_options
    from dapgc.emit.rendering import render
    from dapgc.emit.stamp import write_files

    given = {key: value for key, value in options.items() if value is not None}
    settings, build = settle_options(model, name, lang, max_flash, **given)
    answers: Any = ()
    if settings.self_test:
        from dapgc.verify import known_answers

        answers = known_answers(model)
    files = render(model, lang, settings, known_answers=answers)
    if any(Path(folder, top).is_file() for top, slash, _ in (file.partition("/") for file in files) if slash):
        folder = Path(folder, target_of(lang).spare_folder)
    for path in (Path(folder, file) for file in files):
        if path.parent.is_dir():
            check_output(path, protect)
    paths = write_files(files, Path(folder), force)
    if note and build and settings.chip:
        from dapgc.views.summary import build_text

        note(build_text(settings.chip, settings.int_type, build))
    return paths


def verify(
    model: Model,
    data: Data = None,
    *,
    langs: Sequence[str] = (),
    chip: str | None = None,
    cflags: Sequence[str] = (),
    files: PathLike | None = None,
    nearby: PathLike | None = None,
    name: str = "model",
    options: ReadOptions | None = None,
) -> Verdict:
    """Compare emitted code with the interpreter, on rows made from the model and on `data`.

    `files` is a folder or one file emitted earlier, to check alone. Otherwise the code is fresh, except for
    what was emitted as `name` into the folder `nearby`. `chip` is by default the model's own, or "host".
    Without `langs`, every language is checked whose toolchain is present.
    """
    from dapgc.verify import verify

    rows = verbatim = None
    if data is not None:
        from dapgc.table import ReadOptions
        from dapgc.table.verbatim import read_verbatim

        breaks = model.stream.breaks if model.stream else None
        rows, verbatim = read_verbatim(
            data, model.input_schema, model.used_inputs, options or ReadOptions(), breaks
        )
    only, beside = (None if path is None else Path(path) for path in (files, nearby))
    return verify(
        model, rows, verbatim, langs=langs, chip=chip, cflags=cflags, files=only, nearby=beside, name=name
    )
