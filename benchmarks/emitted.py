"""Emitted code against emlearn forests, LightGBM through tl2cgen, int8 networks and m2cgen.

Every peer's answers are checked against the accuracy that it was chosen by, and ours against the interpreter.
"""

import ctypes
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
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
from dapgc.lowering import size_in_bytes
from dapgc.model import Model
from dapgc.table import read_table
from dapgc.verify.cases import integer_rows
from dapgc.verify.runners.scripts import load_module
from dapgc.verify.visits import walk

BUDGETS = {"pendigits": 1024, "adult": 1024, "letter": 4096, "mnist": 4096}
_CHIP_ROWS = 500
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
    fast_forest: peers.Member
    small_forest: peers.Member
    boosted: peers.Member
    network: peers.Member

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


def run(data: Path, full: bool) -> Iterator[Result]:
    for name in BUDGETS if full else ["pendigits"]:
        contest = prepare(data.resolve(), name)
        yield Result(f"{name}: test accuracy", 100 * contest.split.accuracy(contest.classes), "%")
        yield from cortex_m0(contest)
        yield from host_c(contest)
        yield from scripts(contest)


def prepare(data: Path, name: str) -> Contest:
    model = trained(data, name, BUDGETS[name])
    rows = read_table(table_path(data, name, "test"), like=model.schema).rows()
    classes = walk(model.graph, encode(model.schema, model.features, rows)).classes
    split = peers.load_split(data, name)
    accuracy = split.accuracy(classes)
    forests = peers.forests(data, name, accuracy)
    return Contest(
        name,
        model,
        rows,
        classes,
        split,
        peers.cheapest(forests, accuracy, lambda member: member.work),
        peers.cheapest(forests, accuracy, lambda member: member.size),
        peers.boosted(data, name, accuracy),
        peers.network(data, name, accuracy),
    )


def cortex_m0(contest: Contest) -> Iterator[Result]:
    speed, speed_flash = _ours_on_cortex_m0(contest, "speed")
    size, size_flash = _ours_on_cortex_m0(contest, "size")

    rows = contest.split.test[:_CHIP_ROWS]
    narrow = np.abs(contest.split.train).max() < 2**15 - 1
    whole = rows.astype(np.int16 if narrow else np.int32)
    c_type = f"{whole.dtype}_t"
    fast, small, network = contest.fast_forest, contest.small_forest, contest.network
    _, forest, _ = sources.on_cortex_m0(sources.forest_source(fast.model, c_type), whole)
    # emlearn's table form takes only 16-bit values, 127 columns and 16-bit node indices.
    has_table_form = narrow and rows.shape[1] <= 127 and small.size < 2**15
    methods = ["inline", "loadable"] if has_table_form else ["inline"]
    forest_flash = min(
        sources.on_cortex_m0(sources.forest_source(small.model, c_type, m), whole)[2] for m in methods
    )
    code = sources.network_source(network.model)
    runs = [sources.on_cortex_m0(code, rows.astype(np.int32), [level]) for level in ("-Os", "-O3")]
    if not np.array_equal(runs[0][0], network.model.classes(rows)):
        raise RuntimeError(f"the int8 network for {contest.name} gives other answers on the chip")

    yield contest.ratio("M0 instructions, forest / ours", forest, speed, "instructions", fast, 3)
    yield contest.ratio(
        "M0 instructions, MLP / ours", min(r[1] for r in runs), speed, "instructions", network, 20
    )
    yield contest.ratio("M0 flash, forest / ours", forest_flash, speed_flash, "bytes", small, 10)
    reported = size_in_bytes(contest.model.graph, contest.model.features)
    name, note = f"{contest.name}: M0 size form", f"{size_flash:,} linked, {reported:,} reported"
    yield Result(
        f"{name}, code over the reported bytes", size_flash - reported, "bytes", at_most=400, note=note
    )
    note = f"{size:,.0f} against {speed:,.0f}"
    yield Result(f"{name}, instructions / speed form", size / speed, "x", at_most=5, note=note)


def _ours_on_cortex_m0(contest: Contest, form: str) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_files(render(contest.model, "c", EmitOptions("model", form)), folder)
        firmware = Firmware(CHIPS["cortex-m0"], [folder / "model.c"], folder)
        rows = integer_rows(contest.model, contest.rows[:_CHIP_ROWS])
        done = firmware.run("model_predict_int", rows)
        contest.require_ours(done.classes)
        return float(done.costs.mean()), firmware.footprint("model_predict_int")[0]


def host_c(contest: Contest) -> Iterator[Result]:
    """Neither peer has a faster way through many rows than its loop, so that is their batch figure too."""
    count = len(contest.rows)
    classes = np.zeros(count, np.intc)

    def nanoseconds(function: Any, rows: NDArray, *sizes: int) -> float:
        classes[:] = -1
        arguments = [rows.ctypes, *map(ctypes.c_size_t, sizes), classes.ctypes]
        return best_seconds(lambda: function(*arguments), repeats=15) / count * 1e9

    files = render(contest.model, "c", EmitOptions("model"))
    library = sources.host_library(files, "model_predict", "float")
    one_row = nanoseconds(library.each_row, contest.rows, *contest.rows.shape)
    contest.require_ours(classes)
    batch = nanoseconds(library.model_predict_batch, contest.rows, count)
    contest.require_ours(classes)

    forest = sources.forest_source(contest.fast_forest.model, "float")
    for label, peer, code, c_type in (
        ("forest", contest.fast_forest, forest, "float"),
        ("tl2cgen", contest.boosted, sources.boosted_source(contest.boosted.model), "double"),
    ):
        rows = contest.split.test.astype(np.float32 if c_type == "float" else np.float64)
        library = sources.host_library({"peer.c": code}, "peer_predict", c_type)
        theirs = nanoseconds(library.each_row, rows, *rows.shape)
        contest.require_peer(peer, classes)
        yield contest.ratio(f"host C, one row, {label} / ours", theirs, one_row, "ns a row", peer, 5)
        yield contest.ratio(f"host C, batch, {label} / ours", theirs, batch, "ns a row", peer, 5)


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
    theirs = load_module("forest.py", sources.forest_python(contest.fast_forest.model))
    our_lists, their_lists = raw[:_PYTHON_ROWS].tolist(), contest.split.test[:_PYTHON_ROWS].tolist()
    contest.require_ours(np.array([ours.predict_class(row) for row in our_lists]))
    our_time = nanoseconds(lambda: [ours.predict(row) for row in our_lists], _PYTHON_ROWS)
    their_time = nanoseconds(lambda: [theirs.score(row) for row in their_lists], _PYTHON_ROWS)
    yield contest.ratio("Python, m2cgen / ours", their_time, our_time, "ns a row", contest.fast_forest, 2)
