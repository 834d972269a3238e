"""Checking the C on this machine."""

import json
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dapgc.chips.tools import RUNTIME, UNFORCED_INLINING, build, run_tool, split_words, support_flags
from dapgc.errors import DapgcError
from dapgc.lowering.probability import CERTAIN
from dapgc.model import Model
from dapgc.verify.cases import NO_VISIT, Cases
from dapgc.verify.comparison import NO_ANSWER, Comparison
from dapgc.verify.runners.child import LOADED
from dapgc.verify.stream_cases import Pushed, StreamCases, StreamComparison
from dapgc.verify.subjects import Subject

_CHILD_SECONDS = 60
# The user's flags may ask for AddressSanitizer, which otherwise refuses to be loaded into a running program.
_LATE_SANITIZER = {"ASAN_OPTIONS": "verify_asan_link_order=0:detect_leaks=0"}


def find_compiler() -> list[str]:
    """`$CC` if it is set, else the first of the usual names."""
    text = os.environ.get("CC", "")
    chosen = [text] if shutil.which(text) else split_words(text)
    for command in [chosen] if chosen else [["cc"], ["gcc"], ["clang"]]:
        if shutil.which(command[0]):
            return command
    looked = (
        f"CC names {chosen[0]}, which was not found" if chosen else "there is no cc, gcc or clang on PATH"
    )
    raise DapgcError(f"verify needs a C compiler, but {looked}; install gcc or clang")


class _Call(NamedTuple):
    build: str
    entry: str
    rows: NDArray
    width: int
    # The rows of the result, if they are filled in as answers come. One more then marks its end.
    room: int | None = None


class HostC:
    def __init__(self, subject: Subject, model: Model, folder: Path, cflags: Sequence[str]) -> None:
        self.subject, self.model, self.folder = subject, model, folder
        self._macros = build([*find_compiler(), *cflags, *support_flags({}), "-dM", "-E", "-"]).split()
        self._build("shipped", subject.files, ["-O2", *cflags])
        self._build("traced", subject.traced(), ["-O0", *cflags, UNFORCED_INLINING])

    def _build(self, kind: str, files: dict[str, str], cflags: list[str]) -> None:
        folder = self.folder / kind
        source = self.subject.place(files, folder)
        compiler = [*find_compiler(), *cflags]
        compiler += [] if "_WIN32" in self._macros else ["-fPIC"]
        build([*compiler, "-c", source, "-o", folder / "model.o"])
        defines = {
            "HOST_HEADER": f'"{source.stem}.h"',
            "HOST_SLOTS": len(self.model.schema.slots),
            "HOST_CLASSES": len(self.model.schema.labels),
            "HOST_SELF_TEST": int(kind == "shipped" and self.subject.options.self_test),
            "NAMED(x)": f"{self.subject.prefix}_##x",
        }
        if stream := self.model.stream:
            defines["HOST_SLOTS"] = max(len(self.model.used_slots), 1)
            defines |= {"HOST_INPUTS": len(stream.slots), "HOST_WINDOW": stream.window}
        harness = [*support_flags(defines), "-O0", f"-iquote{folder}"]
        inputs: list[str | Path] = [RUNTIME / "host_harness.c", "-xnone", folder / "model.o"]
        if "__clang__" in self._macros and any(word.startswith("-fsanitize=") for word in compiler):
            # Clang leaves a sanitizer's runtime to the program that loads a library, and Python has none.
            runtime = build([*find_compiler(), "-print-runtime-dir"]).strip()
            harness += ["-shared-libsan", f"-Wl,-rpath,{runtime}"]
        build([*compiler, *harness, *inputs, "-shared", "-o", self.folder / f"{kind}.so"])

    def compare(self, cases: Cases, comparison: Comparison) -> None:
        narrowed = cases.as_integers(self.subject.graph_type)
        integers = narrowed.inputs
        labels = [label.encode().partition(b"\0")[0] for label in self.model.schema.labels]
        calls = [
            _Call("traced", "predict", cases.rows, 1 + cases.traces.shape[1]),
            _Call("traced", "predict_int", integers, 1 + narrowed.traces.shape[1]),
            _Call("shipped", "predict", cases.rows, 1),
            _Call("shipped", "predict_int", integers, 1),
            _Call("shipped", "predict_batch", cases.rows, 1),
            _Call("shipped", "predict_proba", cases.rows, 1 + len(labels)),
            _Call("shipped", "predict_proba_int", integers, 1 + len(labels)),
            _Call("shipped", "label", np.zeros(len(labels)), 1 + max(map(len, labels)) // 4),
            *([_Call("shipped", "self_test", cases.rows[:1], 1)] if self.subject.options.self_test else []),
        ]
        if self.subject.is_stream:
            calls = [call for call in calls if call.rows is not cases.rows]
        results, crash = self._run(calls)
        for call, words in zip(calls, results, strict=True):
            entry = (
                f"{self.subject.graph_prefix if call.rows is integers else self.subject.prefix}_{call.entry}"
            )
            expected = narrowed if call.rows is integers else cases
            classes, rest = words[:, 0].view(np.int32), words[:, 1:]
            if call.entry == "label":
                if [row.tobytes().partition(b"\0")[0] for row in words] != labels:
                    raise DapgcError(crash or f"{entry} does not give the model's labels")
            elif call.entry == "self_test":
                if classes[0]:
                    raise DapgcError(crash or f"{entry} fails")
            elif (classes == NO_ANSWER).any():
                # Only the row that crashed is known to be wrong.
                stopped = np.arange(len(classes)) == (classes == NO_ANSWER).argmax()
                comparison.classes(entry, expected, np.where(stopped, NO_ANSWER, expected.classes))
                break
            else:
                if call.build == "traced":
                    comparison.traces(entry, expected, rest)
                comparison.classes(entry, expected, classes)
                if "proba" in call.entry:
                    shares = rest.view(np.float32) if expected is cases else rest / CERTAIN
                    comparison.probabilities(entry, expected, shares)
        if crash:
            raise DapgcError(crash)

    def compare_stream(self, cases: StreamCases, comparison: StreamComparison, _: object) -> None:
        kinds = {"": cases, "_int": cases.as_integers(self.subject.options.int_type)}
        classes, measures, calls = len(self.model.schema.labels), cases.measures.shape[1], []
        for suffix, own in kinds.items():
            calls.append(
                _Call("shipped", f"push{suffix}", own.flagged, 2 + measures + classes, len(own.ends) + 1)
            )
            calls += [_Call("shipped", f"window{suffix}", own.cut(own.given), 2 + classes)] * bool(
                len(own.opening)
            )
        results, crash = self._run(calls)
        if crash:
            raise DapgcError(crash)
        for call, words in zip(calls, results, strict=True):
            suffix = "_int" * call.entry.endswith("_int")
            words = words[:-1][words[:-1, 0] != NO_ANSWER % 2**32] if call.room else words
            shares = words[:, -classes:] / CERTAIN if suffix else words[:, -classes:].view(np.float32)
            numbers, own, prefix = words.view(np.int32), kinds[suffix], self.subject.prefix
            if call.room:
                got = Pushed(numbers[:, 1], numbers[:, 0], numbers[:, 2:-classes], shares)
                comparison.pushed(f"{prefix}_push{suffix}", own, got)
            else:
                comparison.cut(f"{prefix}_predict{suffix}", own, numbers[:, 0])
                comparison.cut(f"{prefix}_predict_proba{suffix}", own, numbers[:, 1], shares)

    def _run(self, calls: list[_Call]) -> tuple[list[NDArray[np.uint32]], str]:
        """The words of each call, and why the child stopped if it did not finish."""
        requests, written = [], {}
        for index, call in enumerate(calls):
            if id(call.rows) not in written:
                written[id(call.rows)] = f"rows{index}"
                call.rows.tofile(self.folder / f"rows{index}")
            blank = np.full((call.room + 1 if call.room else len(call.rows), call.width), NO_VISIT, np.uint32)
            blank[:, 0] = NO_ANSWER % 2**32
            if call.room:
                blank[-1, 0] = 0
            blank.tofile(self.folder / f"out{index}")
            library, function = str(self.folder.resolve() / f"{call.build}.so"), f"check_{call.entry}"
            requests.append(
                [library, function, written[id(call.rows)], len(call.rows), f"out{index}", call.width]
            )
        child = [sys.executable, "-P", str(Path(__file__).with_name("child.py")), json.dumps(requests)]
        (self.folder / LOADED).unlink(missing_ok=True)
        status, output = run_tool(child, self.folder, seconds=_CHILD_SECONDS, variables=_LATE_SANITIZER)
        # UndefinedBehaviorSanitizer reports a fault and carries on.
        said = [line.strip() for line in output.splitlines() if "error" in line.lower()]
        if not (self.folder / LOADED).exists():
            cause = said[-1].partition("  Additionally")[0] if said else f"exit status {status}"
            raise DapgcError(f"the compiled code could not be loaded: {cause}")
        results = [
            np.fromfile(self.folder / f"out{index}", np.uint32).reshape(-1, call.width)
            for index, call in enumerate(calls)
        ]
        cause = said[0] if said else f"exit status {status}"
        return results, f"the compiled code failed: {cause}" if said or status else ""
