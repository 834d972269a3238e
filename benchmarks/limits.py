"""Test accuracy under limits on a chip's flash and latency, and on columns."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.common import Result, accuracy, by_seed, held_out, side_by_side, trained
from dapgc.model import Model


def chip(data: Path, full: bool) -> Iterator[Result]:
    limits = {"chip": "cortex-m0", "max_flash": 2048, "max_latency": 400, "int_type": "uint8"}
    models, score = _measure(data, "2,048 bytes of flash and 400 instructions on M0", limits, 96.5, full)
    builds = [model.point.build for model in models if model.point.build]
    yield score
    yield Result("pendigits: most flash", max(build.flash for build in builds), "bytes", at_most=2048)
    yield Result("pendigits: longest latency", max(build.latency or 0 for build in builds), "", at_most=400)


def columns(data: Path, full: bool) -> Iterator[Result]:
    yield _measure(data, "4 columns", {"max_columns": 4}, 85.5, full)[1]


def _measure(
    data: Path, title: str, limits: dict[str, Any], aim: float, full: bool
) -> tuple[list[Model], Result]:
    models = side_by_side(_pendigits, [(data, seed, limits) for seed in range(3 if full else 1)])
    scores = [accuracy(model, held_out(data, "pendigits", model)) for model in models]
    return models, Result(f"pendigits, {title}", fmean(scores), "%", aim, note=by_seed(scores))


def _pendigits(data: Path, seed: int, limits: dict[str, Any]) -> Model:
    return trained(data, "pendigits", seed=seed, threads=1, **limits)
