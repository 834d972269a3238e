"""Raw sensor logs: accuracy, cost on a chip and training time, beside the usual features and models."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from timeit import timeit
from typing import Any

import numpy as np
import polars as pl

from benchmarks import sensor_peers as peers
from benchmarks.common import DAPGC, THREADS, Result, by_seed, run_command, side_by_side
from dapgc import api
from dapgc.lowering import size_of
from dapgc.model import Model
from dapgc.search.warm_up import warm_up
from dapgc.table import ReadOptions, Table

# The window, the hop and the test accuracy to aim at.
LOGS = {
    "hapt": (128, 64, 96),
    "watch": (128, 64, 86),
    "cwru": (256, 256, 99),
    "mitbih": (64, 64, 91),
    "wand": (119, 119, 90),
}
_CHIP: dict[str, Any] = {"chip": "cortex-m0", "int_type": "int16", "max_flash": 3072, "max_latency": 25_000}
_MACHINES = ("host", "cortex-m0", "cortex-m4", "avr")
# Small, which favours the peer in all but accuracy.
_CHIP_TREES, _CHIP_LEAVES, _CHIP_WINDOWS = 10, 64, 20


def _path(data: Path, name: str, part: str) -> Path:
    folder = data / "sensors" / name / part
    return folder if folder.is_dir() else data / "sensors" / f"{name}.{part}.csv.gz"


@cache
def _logs(data: Path, name: str) -> tuple[Table, Table]:
    train = api.read(_path(data, name, "train"), options=ReadOptions(stream=True))
    return train, api.read_validation(train, _path(data, name, "test"))


def _trained(data: Path, name: str, settings: dict[str, Any]) -> tuple[Model, float]:
    """With its test accuracy."""
    options = api.TrainOptions(window=LOGS[name][0], hop=LOGS[name][1], threads=1)
    model = api.train(_logs(data, name)[0], replace(options, **settings))
    return model, 100 * api.evaluate(model, _path(data, name, "test"))[0].accuracy


def _peer_accuracy(data: Path, name: str, peer: Any) -> float:
    (X, y), (unseen, truth) = (peers.cut(log, *LOGS[name][:2]) for log in _logs(data, name))
    return 100 * peer.fit(peers.usual_features(X), y).score(peers.usual_features(unseen), truth)


def accuracy(data: Path, full: bool) -> Iterator[Result]:
    for name in LOGS if full else ["wand"]:
        runs = [(data, name, {"max_bytes": 1024, "seed": seed}) for seed in range(3 if full else 1)]
        models, scores = zip(*side_by_side(_trained, runs), strict=True)
        forest, linear = (_peer_accuracy(data, name, peer) for peer in (peers.forest(), peers.linear()))
        size, measures = fmean(map(size_of, models)), fmean(len(each.used_slots) for each in models)
        note = f"{by_seed(scores)}; {size:.0f} bytes, {measures:.0f} measures; "
        note += f"forest {forest:.2f}, linear {linear:.2f}"
        yield Result(f"{name}, 1024 bytes", fmean(scores), "%", LOGS[name][2], note=note)


def chip(data: Path, full: bool) -> Iterator[Result]:
    from benchmarks.emitted_sources import on_cortex_m0

    runs = [(data, "hapt", _CHIP | {"seed": seed}) for seed in range(3 if full else 1)]
    models, scores = zip(*side_by_side(_trained, runs), strict=True)
    yield Result("hapt on Cortex-M0", fmean(scores), "%", 94.5, note=by_seed(scores))
    flash, latency = (
        max(getattr(each.point.build, cost) for each in models) for cost in ("flash", "latency")
    )
    yield Result("hapt: most instructions for a window", latency, "", at_most=_CHIP["max_latency"])
    yield Result("hapt: most flash", flash, "bytes", at_most=_CHIP["max_flash"])
    verdicts = [api.verify(model) for model in models]
    usages = [usage for verdict in verdicts for check in verdict.checks for usage in check.usage[:1]]
    yield Result("hapt: most RAM", max(usage.ram + usage.stack for usage in usages), "bytes", at_most=2048)

    peer = peers.forest(_CHIP_TREES, _CHIP_LEAVES)
    note = f"{_CHIP_TREES} trees of {_CHIP_LEAVES} leaves, {_peer_accuracy(data, 'hapt', peer):.2f}%"
    windows = peers.cut(_logs(data, "hapt")[1], *LOGS["hapt"][:2])[0]
    windows = windows[:: len(windows) // _CHIP_WINDOWS]
    rows = windows.reshape(len(windows), -1).astype(np.int16)
    classes, instructions, their_flash = on_cortex_m0(peers.c_source(peer, *windows.shape[1:]), rows)
    votes = np.array([tree.predict(peers.usual_features(windows)) for tree in peer.estimators_], int)
    if not np.array_equal(classes, [np.bincount(each).argmax() for each in votes.T]):
        raise RuntimeError("the usual features in C give other answers than in NumPy")
    for what, theirs, ours in (("instructions", instructions, latency), ("flash", their_flash, flash)):
        title = f"hapt: {what}, usual features and forest / ours"
        yield Result(title, theirs / ours, "x", 5, note=f"{theirs:,.0f} against {ours:,}; {note}")


def agreement(data: Path, full: bool) -> Iterator[Result]:
    """Each test log, a sample at a time."""
    for name in LOGS if full else ["wand"]:
        model, _ = _trained(data, name, {"threads": THREADS})
        verdicts = side_by_side(_faults, [(model, _path(data, name, "test"), each) for each in _MACHINES])
        yield Result(f"{name}: differences on {', '.join(_MACHINES)}", sum(verdicts), "", at_most=0)


def _faults(model: Model, log: Path, machine: str) -> int:
    return sum(
        check.differences + len(check.problems) for check in api.verify(model, log, chip=machine).checks
    )


def training(data: Path, full: bool) -> Iterator[Result]:
    """From samples in memory, on two threads."""
    warm_up("default")
    log, (window, hop, _) = _logs(data, "hapt")[0], LOGS["hapt"]

    def peer() -> None:
        X, y = peers.cut(log, window, hop)
        peers.forest().fit(peers.usual_features(X), y)

    for title, max_bytes in (("no limit", None), ("1024 bytes", 1024)):
        options = api.TrainOptions(window=window, hop=hop, max_bytes=max_bytes, threads=THREADS)
        calls = peer, partial(api.train, log, options)
        # In turns, since a shared machine's speed drifts.
        rounds = [[timeit(call, number=1) for call in calls] for _ in range(5 if full else 1)]
        theirs, ours = np.median(rounds, axis=0)
        note = f"{ours:.2f} s against {theirs:.2f} s"
        yield Result(
            f"hapt, {title}: time over features and forest", ours / theirs, "x", at_most=1, note=note
        )


def scaling(data: Path, full: bool) -> Iterator[Result]:
    """The commands, on hapt and on ten copies of it with a little noise."""
    log, rng, costs = pl.read_csv(_path(data, "hapt", "train")), np.random.default_rng(0), []
    channels = log.columns[2:-1]
    with tempfile.TemporaryDirectory() as folder:
        for copies in (1, 10 if full else 2):
            noise = (rng.integers(-2, 3, (len(channels), len(log))) * bool(copy) for copy in range(copies))
            parts = (
                log.with_columns(pl.col(name) + own for name, own in zip(channels, each, strict=True))
                for each in noise
            )
            pl.concat(parts).write_csv(Path(folder, "log.csv"))
            commands = ("train", "log.csv", "--window", "128"), ("predict", "model", "log.csv")
            costs.append([run_command([*DAPGC, *command], Path(folder)) for command in commands])
    (train, predict), (more_train, more_predict) = costs
    yield Result("hapt: peak memory of train", train[1], "MB", at_most=1000)
    for what, less, more, most in (
        ("time of train", train[0], more_train[0], 10),
        ("memory of train", train[1], more_train[1], 10),
        ("time of predict", predict[0], more_predict[0], 10),
        ("memory of predict", predict[1], more_predict[1], 2),
    ):
        yield Result(
            f"more samples: {what}", more / less, "x", at_most=most, note=f"{more:.1f} against {less:.1f}"
        )
