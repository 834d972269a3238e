"""How fast the walk scores programs on one core, beside a plain C loop and Operon."""

import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cffi
import numpy as np
import pyoperon
from numpy.typing import NDArray

from benchmarks.common import CACHE, Result, best_seconds, table_path
from dapgc.encoding import encode_table, fit_min_max
from dapgc.model.ops import ONE
from dapgc.search.kernel.accumulate import accumulators, pad
from dapgc.search.paper.neutral_walk import NeutralWalk, random_steps
from dapgc.table import read_table

_PEER_STEP_ROWS = 100_000_000
# Operon has no GREATER, so it gets the cheaper MAX in its place.
_OPERON_OPS = ("Add", "Sub", "Mul", "Fmin", "Fmax", "Fmax")


def run(data: Path, full: bool) -> Iterator[Result]:
    yield from _compare("gametes", data / "gametes.csv.gz", 1120, 7, True, 2_000_000, (25, 15))
    yield from _compare("pendigits", table_path(data, "pendigits", "train"), None, 30, False, 50_000)
    if full:
        yield from _compare("mnist", table_path(data, "mnist", "train"), None, 30, False, 50_000)


def _compare(
    name: str,
    path: Path,
    rows: int | None,
    length: int,
    mutate_every: bool,
    mutants: int,
    aims: tuple[float | None, float | None] = (None, None),
) -> Iterator[Result]:
    """The task is to tell even class indices from odd ones."""
    table = read_table(path)
    chosen = np.random.default_rng(0).permutation(len(table))[:rows]
    codes = encode_table(*fit_min_max(table), table, chosen)
    targets = table.classes[chosen] % 2 == 1
    rng = np.random.default_rng(0)
    count = max(20, _PEER_STEP_ROWS // (length * len(targets)))
    programs = np.stack([random_steps(rng, len(codes), length) for _ in range(count)])
    values = codes.astype(np.float32) / ONE

    blocks = pad(codes)
    accumulators(blocks, programs[0])
    NeutralWalk(blocks, targets, programs[0], 1, mutate_every, 0).advance()
    walked, start = 0, time.perf_counter()
    for seed in range(3):
        walk = NeutralWalk(blocks, targets, programs[seed], mutants, mutate_every, seed)
        while not walk.finished:
            walk.advance()
        walked += mutants - walk.mutants_left
    ours = walked / (time.perf_counter() - start)

    yield Result(f"{name}: walk", ours * length * len(targets) / 1e9, "G instruction-rows/s")
    peers = {"C loop": _c_seconds(values, targets, programs), "Operon": _operon_seconds(values, programs)}
    for (peer, seconds), aim in zip(peers.items(), aims, strict=True):
        yield Result(f"{name}: walk against {peer}", ours / (count / seconds), "x", at_least=aim)


def _c_seconds(values: NDArray, targets: NDArray, programs: NDArray) -> float:
    CACHE.mkdir(parents=True, exist_ok=True)
    built = CACHE / "row_loop.so"
    source = Path(__file__).with_name("row_loop.c")
    subprocess.run(["cc", "-O3", "-march=native", "-shared", "-fPIC", source, "-o", built], check=True)
    ffi = cffi.FFI()
    ffi.cdef("long score_programs(void *, size_t, size_t, void *, void *, size_t, size_t);")
    library: Any = ffi.dlopen(str(built))
    rows = np.ascontiguousarray(values.T)
    buffers = [ffi.from_buffer(array) for array in (rows, targets, programs)]
    return best_seconds(
        lambda: library.score_programs(buffers[0], *rows.shape, *buffers[1:], *programs.shape[:2]), 3
    )


def _operon_seconds(values: NDArray, programs: NDArray) -> float:
    dataset = pyoperon.Dataset(np.asfortranarray(values.T))
    hashes = {variable.Index: variable.Hash for variable in dataset.Variables}

    def leaf(feature: int) -> Any:
        node = pyoperon.Node.Variable(1.0)
        node.HashValue = node.CalculatedHashValue = hashes[feature]
        return node

    def tree(steps: list[list[int]]) -> Any:
        # In Operon's postfix order the first operand comes last.
        operators = [pyoperon.Node(getattr(pyoperon.NodeType, _OPERON_OPS[op])) for op, _, _ in steps[1:]]
        return pyoperon.Tree([leaf(feature) for _, feature, _ in reversed(steps)] + operators).UpdateNodes()

    trees = [tree(steps) for steps in programs.tolist()]
    rows = pyoperon.Range(0, values.shape[1])
    # Results for a few trees at a time stay in cache.
    batch = max(1, 2**16 // values.shape[1])
    batches = [trees[start : start + batch] for start in range(0, len(trees), batch)]
    out = np.empty(batch * values.shape[1], np.float32)
    return best_seconds(lambda: [pyoperon.EvaluateTrees(some, dataset, rows, out, 1) for some in batches], 3)
