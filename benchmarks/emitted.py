"""Emitted code against emlearn forests, LightGBM through tl2cgen, int8 networks and m2cgen.

Every peer's answers are checked against the accuracy that it was chosen by, and ours against the interpreter.
"""

import ctypes
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks import emitted_peers as peers
from benchmarks import emitted_sources as sources
from benchmarks.common import Result, best_seconds, table_path, trained
from dapgc.chips.catalog import CHIPS
from dapgc.chips.firmware import Firmware
from dapgc.emit.emit_options import EmitOptions
from dapgc.emit.python.module_parts import script_rows
from dapgc.emit.rendering import render
from dapgc.emit.stamp import write_files
from dapgc.encoding import encode
from dapgc.lowering import size_of
from dapgc.model import Model
from dapgc.table import read_table
from dapgc.verify.cases import integer_rows
from dapgc.verify.runners.scripts import load_module
from dapgc.verify.visits import walk

# Each table's options, the accuracy to keep, and how many times fewer instructions than the forest to aim at.
_ENTRANTS: dict[str, tuple[dict[str, Any], float, float]] = {
    "pendigits": (
        {"max_bytes": 2048, "max_mean_instructions": 65, "int_type": "uint8", "effort": 32},
        97.67,
        8,
    ),
    "adult": ({"max_bytes": 512, "max_mean_instructions": 35}, 86.4, 2.5),
    "letter": ({"max_bytes": 6144, "max_mean_instructions": 90, "int_type": "uint8"}, 93.32, 2),
    "mnist": ({"max_bytes": 8192, "max_mean_instructions": 250, "int_type": "uint8"}, 95.31, 1.5),
}
_CHIP_ROWS = 500
_HOST_BYTES = 2**22
_PYTHON_ROWS = 1000
_NUMPY_ROWS = 100_000


@dataclass(frozen=True)
class Contest:
    """One table: our model with its test rows and answers, and the peers that match its accuracy."""

    name: str
    model: Model
    rows: NDArray[np.float32]
    classes: NDArray
    split: peers.Split
    data: Path

    @property
    def accuracy(self) -> float:
        return self.split.accuracy(self.classes)

    @cached_property
    def fast_forest(self) -> peers.Member:
        forests = peers.forests(self.data, self.name, self.accuracy)
        return peers.cheapest(forests, self.accuracy)

    @cached_property
    def boosted(self) -> peers.Member:
        return peers.boosted(self.data, self.name, self.accuracy)

    @cached_property
    def on_cortex_m0(self) -> tuple[float, int]:
        return _ours_on_cortex_m0(self, "speed", self.model.deployment.int_type)

    def ratio(
        self, what: str, theirs: float, ours: float, unit: str, peer: peers.Member, aim: float
    ) -> Result:
        note = f"{ours:,.0f} against {theirs:,.0f} {unit}; {peer.description}, {peer.accuracy:.2%}"
        return Result(f"{self.name}: {what}", theirs / ours, "x", at_least=aim, note=note)

    def require_ours(self, classes: NDArray) -> None:
        if not np.array_equal(classes, self.classes[: len(classes)]):
            raise RuntimeError(f"emitted code for {self.name} disagrees with the interpreter")

    def require_peer(self, peer: peers.Member, classes: NDArray) -> None:
        if abs(self.split.accuracy(classes) - peer.accuracy) > 0.001:
            raise RuntimeError(f"compiled for {self.name}, {peer.description} lost its accuracy")


def _for_each_table(part: Callable[[Contest], Iterator[Result]]) -> Callable[[Path, bool], Iterator[Result]]:
    def run(data: Path, full: bool) -> Iterator[Result]:
        for name in _ENTRANTS if full else ["pendigits"]:
            yield from part(_contest(data.resolve(), name))

    return run


@cache
def _contest(data: Path, name: str) -> Contest:
    model = trained(data, name, **_ENTRANTS[name][0])
    rows = read_table(table_path(data, name, "test"), like=model.schema).rows()
    classes = walk(model.graph, encode(model.schema, model.features, rows)).classes
    return Contest(name, model, rows, classes, peers.load_split(data, name), data)


@_for_each_table
def forest(contest: Contest) -> Iterator[Result]:
    """On Cortex-M0, with the same input type for both."""
    (options, least, times), peer = _ENTRANTS[contest.name], contest.fast_forest
    rows = contest.split.test[:_CHIP_ROWS].astype(contest.model.deployment.int_type)
    classes, instructions, flash = sources.on_cortex_m0(
        sources.forest_source(peer.model, f"{rows.dtype}_t"), rows
    )
    votes = np.array([tree.predict(rows) for tree in peer.model.estimators_], int)
    if not np.array_equal(classes, [np.bincount(each).argmax() for each in votes.T]):
        raise RuntimeError(f"the forest for {contest.name} gives other answers on the chip")
    note = f"{size_of(contest.model):,} bytes with {options}"
    yield Result(f"{contest.name}: test accuracy", 100 * contest.accuracy, "%", least, note=note)
    ours = contest.on_cortex_m0
    yield contest.ratio("M0 instructions, forest / ours", instructions, ours[0], "instructions", peer, times)
    yield contest.ratio("M0 flash, forest / ours", flash, ours[1], "bytes", peer, 10)


@_for_each_table
def forms(contest: Contest) -> Iterator[Result]:
    """The size form beside its limit, and the float entry point beside that for 32-bit integers."""
    name, reported = contest.name, size_of(contest.model)
    size, flash = _ours_on_cortex_m0(contest, "size", contest.model.deployment.int_type)
    note = f"{flash:,} linked, {reported:,} reported, {size:,.0f} instructions"
    yield Result(
        f"{name}: M0 size form, code over the reported bytes",
        flash - reported,
        "bytes",
        at_most=512,
        note=note,
    )
    floats, integers = (_ours_on_cortex_m0(contest, "speed", kind)[0] for kind in ("float", "int32"))
    note = f"{floats:,.0f} against {integers:,.0f}"
    yield Result(f"{name}: M0 instructions, floats / int32", floats / integers, "x", at_most=2, note=note)


@_for_each_table
def network(contest: Contest) -> Iterator[Result]:
    peer, rows = peers.network(contest.data, contest.name, contest.accuracy), contest.split.test[:_CHIP_ROWS]
    code = sources.network_source(peer.model)
    runs = [sources.on_cortex_m0(code, rows.astype(np.int32), [level]) for level in ("-Os", "-O3")]
    if not np.array_equal(runs[0][0], peer.model.classes(rows)):
        raise RuntimeError(f"the int8 network for {contest.name} gives other answers on the chip")
    theirs = min(run[1] for run in runs)
    yield contest.ratio(
        "M0 instructions, MLP / ours", theirs, contest.on_cortex_m0[0], "instructions", peer, 20
    )


def _ours_on_cortex_m0(contest: Contest, form: str, input_type: str) -> tuple[float, int]:
    """Mean instructions, and flash bytes."""
    rows, entry, int_type = contest.rows[:_CHIP_ROWS], "model_predict", "int32"
    if input_type != "float":
        rows, entry, int_type = (
            integer_rows(contest.model, rows).astype(input_type),
            f"{entry}_int",
            input_type,
        )
    with tempfile.TemporaryDirectory() as name:
        folder, options = Path(name), EmitOptions("model", form, int_type=int_type, chip="cortex-m0")
        write_files(render(contest.model, "c", options), folder)
        firmware = Firmware(CHIPS["cortex-m0"], [folder / "model.c"], folder)
        done = firmware.run(entry, rows)
        contest.require_ours(done.classes)
        return float(done.costs.mean()), firmware.footprint(entry)[0]


@_for_each_table
def host(contest: Contest) -> Iterator[Result]:
    """Neither peer has a faster way through many rows than its loop, so that is their batch figure too."""
    count = len(contest.rows)
    # A processor learns the branches of a short list by heart, so random draws from it follow.
    draws = np.random.default_rng(0).integers(count, size=_HOST_BYTES // contest.rows[0].nbytes)
    order = np.append(np.arange(count), draws)
    ours, results = contest.rows[order], np.zeros(len(order), np.intc)
    classes = results[:count]

    def nanoseconds(function: Any, rows: NDArray, *sizes: int) -> float:
        results[:] = -1
        arguments = [rows.ctypes, *map(ctypes.c_size_t, sizes), results.ctypes]
        return best_seconds(lambda: function(*arguments)) / len(order) * 1e9

    files = render(contest.model, "c", EmitOptions("model"))
    library = sources.host_library(files, "model_predict", "float")
    one_row = nanoseconds(library.each_row, ours, *ours.shape)
    contest.require_ours(classes)
    batch = nanoseconds(library.model_predict_batch, ours, len(ours))
    contest.require_ours(classes)
    with tempfile.TemporaryDirectory() as folder:
        library = sources.rust_library(render(contest.model, "rust", EmitOptions())["model.rs"], Path(folder))
        rust = nanoseconds(library.each_row, ours, *ours.shape)
    contest.require_ours(classes)

    for label, peer, code, c_type in (
        ("forest", contest.fast_forest, sources.forest_source(contest.fast_forest.model, "float"), "float"),
        ("tl2cgen", contest.boosted, sources.boosted_source(contest.boosted.model), "double"),
    ):
        rows = contest.split.test[order].astype(np.float32 if c_type == "float" else np.float64)
        library = sources.host_library({"peer.c": code}, "peer_predict", c_type)
        theirs = nanoseconds(library.each_row, rows, *rows.shape)
        contest.require_peer(peer, classes)
        yield contest.ratio(f"host C, one row, {label} / ours", theirs, one_row, "ns a row", peer, 3)
        yield contest.ratio(f"host C, batch, {label} / ours", theirs, batch, "ns a row", peer, 3)
        yield contest.ratio(f"Rust, {label} in C / ours", theirs, rust, "ns a row", peer, 2)


@_for_each_table
def scripts(contest: Contest) -> Iterator[Result]:
    def module(lang: str) -> Any:
        ((name, text),) = render(contest.model, lang, EmitOptions("model")).items()
        return load_module(name, text)

    def nanoseconds(call: Callable[[], object], count: int) -> float:
        return best_seconds(call, repeats=3) / count * 1e9

    raw = script_rows(contest.model.schema, contest.rows)
    ours = module("numpy")
    contest.require_ours(ours.predict_class(raw))
    our_rows, their_rows = (
        np.resize(rows.astype(np.float32), (_NUMPY_ROWS, rows.shape[1])) for rows in (raw, contest.split.test)
    )
    our_time = nanoseconds(lambda: ours.predict(our_rows), _NUMPY_ROWS)
    their_time = nanoseconds(lambda: contest.boosted.model.predict(their_rows, num_threads=1), _NUMPY_ROWS)
    yield contest.ratio("NumPy, LightGBM / ours", their_time, our_time, "ns a row", contest.boosted, 2)

    ours = module("python")
    theirs = load_module("forest.py", sources.forest_script(contest.fast_forest.model, "python"))
    our_lists, their_lists = raw[:_PYTHON_ROWS].tolist(), contest.split.test[:_PYTHON_ROWS].tolist()
    contest.require_ours(np.array([ours.predict_class(row) for row in our_lists]))
    our_time = nanoseconds(lambda: [ours.predict(row) for row in our_lists], _PYTHON_ROWS)
    their_time = nanoseconds(lambda: [theirs.score(row) for row in their_lists], _PYTHON_ROWS)
    yield contest.ratio("Python, m2cgen / ours", their_time, our_time, "ns a row", contest.fast_forest, 2)

    source = render(contest.model, "javascript", EmitOptions())["model.mjs"]
    our_time, classes = sources.in_node(source, "predictClass(row)", our_lists)
    contest.require_ours(np.array(classes))
    source = sources.forest_script(contest.fast_forest.model, "javascript")
    their_time, _ = sources.in_node(source, "score(row)[0]", their_lists)
    yield contest.ratio("JavaScript, m2cgen / ours", their_time, our_time, "ns a row", contest.fast_forest, 2)
