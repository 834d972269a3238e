"""The languages that dapgc emits. Nothing else lists them, or asks which one it has."""

from typing import NamedTuple


class Target(NamedTuple):
    """Code is named as "module:name" and imported on use, which keeps `dapgc --help` quick.

    `render(plan, options, traced, answers)` gives the text of each file by name, and `suffixes` are those
    files' own, the one to run first. `comment` spells a line that the language ignores. `forms` are the
    values of `optimize` that give different code. `render_stream` takes a StreamPlan in place of the plan.

    `verify` makes a `runner(subject, model, folder, cflags)`, or a `chip_runner` that also takes the chip.
    Before that it calls `find_tools()`, which raises if this machine cannot run the code.
    """

    render: str
    suffixes: tuple[str, ...]
    comment: str
    runner: str
    forms: tuple[str, ...] = ("speed",)
    chip_runner: str | None = None
    find_tools: str | None = None
    render_stream: str | None = None


TARGETS = {
    "c": Target(
        render="dapgc.emit.c.sources:render_c",
        render_stream="dapgc.emit.c.stream_sources:render_c_stream",
        suffixes=(".c", ".h"),
        comment="/* {} */",
        runner="dapgc.verify.runners.host:HostC",
        forms=("speed", "size"),
        chip_runner="dapgc.verify.runners.on_chip:ChipC",
        find_tools="dapgc.verify.runners.host:find_compiler",
    ),
    "python": Target(
        render="dapgc.emit.python.plain_module:render_python",
        render_stream="dapgc.emit.python.stream_modules:render_python_stream",
        suffixes=(".py",),
        comment="# {}",
        runner="dapgc.verify.runners.scripts:RowModule",
    ),
    "numpy": Target(
        render="dapgc.emit.python.numpy_module:render_numpy",
        render_stream="dapgc.emit.python.stream_modules:render_numpy_stream",
        suffixes=(".py",),
        comment="# {}",
        runner="dapgc.verify.runners.scripts:ArrayModule",
    ),
}
DEFAULT_LANG = next(iter(TARGETS))
FORMS = tuple(dict.fromkeys(form for target in TARGETS.values() for form in target.forms))
