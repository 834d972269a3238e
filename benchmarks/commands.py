"""Time and peak memory of every command and of the Python API, each in a new process, start-up included."""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.common import DAPGC, Result, compile_wait, run_command, table_path

_IMPORT = "import sys; from dapgc import DAPGClassifier"
_FRAME = f"{_IMPORT}; import polars; frame = polars.read_csv(sys.argv[1], null_values='NA')"
_FIT = f"{_FRAME}; DAPGClassifier(max_bytes=4096).fit(frame, sys.argv[2])"
_PREDICT = f"{_FRAME}; DAPGClassifier.load('model').predict(frame)"

Command = Sequence[str | Path]


def run(data: Path, full: bool) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, data = Path(scratch), data.resolve()
        yield from _measure("--help", [*DAPGC, "--help"], folder)
        yield from _measure("import DAPGClassifier", [sys.executable, "-c", _IMPORT], folder)
        yield from _first_runs(table_path(data, "penguins", "train"), folder)
        for name in "penguins", "mnist" if full else "pendigits":
            for what, command in _commands(data, name, folder):
                yield from _measure(f"{name}: {what}", command, folder, repeat=name == "penguins")


def _commands(data: Path, name: str, folder: Path) -> Iterator[tuple[str, Command]]:
    from dapgc import api

    train, test = table_path(data, name, "train"), table_path(data, name, "test")
    yield "train", [*DAPGC, "train", train, "--max-bytes", "4096"]
    for lang in "c", "python", "numpy":
        yield f"emit {lang}", [*DAPGC, "emit", "--lang", lang]
    yield "verify", [*DAPGC, "verify", "--data", test]
    yield "predict", [*DAPGC, "predict", "model", test]
    yield "eval", [*DAPGC, "eval", "model", test]
    yield "show", [*DAPGC, "show"]
    yield "explain", [*DAPGC, "explain", "model", test]
    yield "report", [*DAPGC, "report"]
    target = api.load(folder / "model").schema.target
    yield "DAPGClassifier.fit", [sys.executable, "-c", _FIT, train, target]
    yield "DAPGClassifier.predict", [sys.executable, "-c", _PREDICT, test]


def _measure(name: str, command: Command, folder: Path, repeat: bool = True) -> Iterator[Result]:
    """A first run fills the caches, so the small table, which goes first, keeps the better of two."""
    seconds, megabytes = min(run_command(command, folder) for _ in range(1 + repeat))
    yield Result(f"{name}, time", seconds, "s")
    yield Result(f"{name}, peak memory", megabytes, "MB")


def _first_runs(table: Path, folder: Path) -> Iterator[Result]:
    paper = "--method", "paper", "--iterations", "2", "--steps", "300"
    commands: dict[str, Command] = {
        "train --method paper": [*DAPGC, "train", table, *paper],
        "DAPGClassifier.predict": [sys.executable, "-c", _PREDICT, table],
    }
    for name, command in commands.items():
        yield Result(f"first-run compile: {name}", compile_wait(command, folder), "s", at_most=5)
