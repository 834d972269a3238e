"""The languages that dapgc emits. Nothing else lists them, or asks which one it has."""

from typing import NamedTuple

from dapgc.errors import DapgcError


class Target(NamedTuple):
    """Code is named as "module:name" and imported on use, which keeps `dapgc --help` quick.

    `render(plan, options, traced, answers)` gives the text of each file by its path, and `render_stream` does
    so for a StreamPlan. `comments` spell a line that is ignored, by suffix, or by "" for every other file.
    `forms` are the values of `optimize` that give different code. Files that have a folder of their own go
    under `spare_folder` if a file, such as the model's, already has that folder's name.

    `verify` looks in `folders` for the files with `suffixes`, the one to run first. It makes a
    `runner(subject, model, folder, cflags)`, or a `chip_runner` that also takes the chip. It skips the
    language if its `program` is not on PATH, and fails if `find_tools()` raises. It does not check fresh code
    again as a target that only `packages` another.
    """

    render: str
    render_stream: str
    suffixes: tuple[str, ...]
    comments: dict[str, str]
    runner: str
    forms: tuple[str, ...] = ("speed",)
    chip_runner: str | None = None
    find_tools: str | None = None
    program: str | None = None
    packages: str | None = None
    folders: tuple[str, ...] = (".",)
    spare_folder: str = "."


_C = Target(
    render="dapgc.emit.c.sources:render_c",
    render_stream="dapgc.emit.c.stream_sources:render_c_stream",
    suffixes=(".c", ".h"),
    comments={"": "/* {} */"},
    runner="dapgc.verify.runners.host:HostC",
    forms=("speed", "size"),
    chip_runner="dapgc.verify.runners.on_chip:ChipC",
    find_tools="dapgc.verify.runners.host:find_compiler",
)
TARGETS = {
    "c": _C,
    "python": Target(
        render="dapgc.emit.python.plain_module:render_python",
        render_stream="dapgc.emit.python.stream_modules:render_python_stream",
        suffixes=(".py",),
        comments={"": "# {}"},
        runner="dapgc.verify.runners.scripts:RowModule",
    ),
    "numpy": Target(
        render="dapgc.emit.python.numpy_module:render_numpy",
        render_stream="dapgc.emit.python.stream_modules:render_numpy_stream",
        suffixes=(".py",),
        comments={"": "# {}"},
        runner="dapgc.verify.runners.scripts:ArrayModule",
    ),
    "rust": Target(
        render="dapgc.emit.rust:render_rust",
        render_stream="dapgc.emit.rust:render_rust",
        suffixes=(".rs",),
        comments={"": "// {}"},
        runner="dapgc.verify.runners.rustc:RustProgram",
        program="rustc",
    ),
    "javascript": Target(
        render="dapgc.emit.javascript:render_javascript",
        render_stream="dapgc.emit.javascript:render_javascript",
        suffixes=(".mjs",),
        comments={"": "// {}"},
        runner="dapgc.verify.runners.node:NodeModule",
        program="node",
    ),
    "arduino": _C._replace(
        render="dapgc.emit.arduino:render_library",
        render_stream="dapgc.emit.arduino:render_library",
        comments={**_C.comments, ".properties": "# {}"},
        packages="c",
        folders=(".", "src", "*/src", "libraries/*/src"),
        spare_folder="libraries",
    ),
}
DEFAULT_LANG = next(iter(TARGETS))
FORMS = tuple(dict.fromkeys(form for target in TARGETS.values() for form in target.forms))


def target_of(lang: str) -> Target:
    if lang not in TARGETS:
        raise DapgcError(f"the language must be one of {', '.join(TARGETS)}, not {lang!r}")
    return TARGETS[lang]
