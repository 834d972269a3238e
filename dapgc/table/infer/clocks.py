"""Clocks and sample counters: telling them from channels, and their gaps from jitter."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dapgc.table.columns import Texts
from dapgc.table.infer import looks
from dapgc.table.spelling import words

_CLOCK_NAME = re.compile(
    r".*(time|stamp|millis|micros|nanos|clock|elapsed|epoch).*"
    r"|(t|ts|ticks?|date|s|secs?|seconds?|ms|us|µs|ns)( .*)?"
)
_COUNTER_NAME = re.compile(
    r"n|i|k|#|(.* )?(samples?|seq|sequence|count|counter|cnt|packet|frame|index|idx|row|id|no|nr)( \S+)?"
)
_STAMP = (
    r"^(?:(?<date>\d{4}[-/.]\d\d[-/.]\d\d)[ T_]|.*[ T])??"
    r"(?:(?<hours>\d+):)?(?<minutes>\d\d?):(?<seconds>\d\d)(?:[.,:](?<fraction>\d+))?(?:$|[^\d:])"
)
# Where counters of 8 to 32 bits wrap, also if micros or millis were divided down, and where times of day do.
_PERIODS = (2**8, 2**16, 2**24, 2**31, 2**32, 2**32 / 1e3, 2**32 / 1e6, 3600, 43200, 86400)
# Steps that come more often than once in 25 samples are the rhythm of the log, as when it arrives in packets.
_USUAL_SHARE = 0.96
# Two samples may be lost, but not one tick of a clock that stands still for many.
_GAP, _COARSE_GAP, _COARSE_SAMPLES = 3.5, 1.5, 20
_FEWEST_MOVES, _STRIDE, _STEPS_TO_JUDGE = 9, 8, 100_000


class ClockRate(NamedTuple):
    is_counter: bool
    step: float
    max_step: float


def seconds_of(texts: Texts) -> NDArray[np.float64] | None:
    """Each row's time, if the texts are times of day with or without a date."""
    if 2 * texts.values.head(100).str.contains(_STAMP).sum() < min(len(texts.values), 100):
        return None
    parts = texts.values.str.extract_groups(_STAMP).struct.unnest()
    hours, minutes, seconds = (pl.col(name).cast(pl.Float64) for name in ("hours", "minutes", "seconds"))
    days = pl.col("date").str.replace_all("[/.]", "-").str.to_date("%Y-%m-%d", strict=False).cast(pl.Float64)
    fraction = ("0." + pl.col("fraction")).cast(pl.Float64)
    total = 86400 * days.fill_null(0) + 3600 * hours.fill_null(0) + 60 * minutes + seconds
    return parts.select(total + fraction.fill_null(0)).to_numpy()[texts.codes, 0]


def times_of(column: NDArray | Texts) -> NDArray | None:
    """Numbers as they are, and times of day as seconds. None for any other text."""
    return seconds_of(column) if isinstance(column, Texts) else column


def steps_of(times: NDArray, before: float = np.nan) -> NDArray[np.float64]:
    """How far each row is from the one above it."""
    with np.errstate(invalid="ignore"):
        return np.diff(times.astype(np.float64), prepend=before)


def are_gaps(steps: NDArray[np.float64], max_step: float) -> NDArray[np.bool_]:
    """Long steps in either direction, except where the clock wraps around."""
    gaps = np.abs(steps) > max_step
    unwrapped = steps[gaps, None] + _PERIODS
    gaps[gaps] = ~((unwrapped >= 0) & (unwrapped <= max_step)).any(axis=1)
    return gaps


def rate_of(
    name: str, column: NDArray | Texts, starts: NDArray[np.bool_], may_be_unnamed: bool
) -> ClockRate | None:
    """None unless the column is a clock or a counter. A reading may drift, so rising alone is not enough."""
    is_text = isinstance(column, Texts)
    times = times_of(column)
    if times is None:
        return None
    steps = steps_of(times[:_STEPS_TO_JUDGE])[~starts[:_STEPS_TO_JUDGE]]
    if not _rise(steps) and np.count_nonzero(np.abs(steps) > 0):
        return None
    steps = steps_of(times)[~starts]
    steps = steps[np.isfinite(steps)]
    if not _rise(steps):
        return None
    forward = steps[steps > 0]
    samples_per_tick = len(steps) / len(forward)
    longest = max(np.median(forward), np.quantile(np.abs(steps), _USUAL_SHARE, method="lower"))
    max_step = float(longest * (_COARSE_GAP if samples_per_tick >= _COARSE_SAMPLES else _GAP))
    usual = steps[np.abs(steps) <= max_step]

    # A capital T is more often a temperature.
    spelled = "" if re.match(r"T(?![A-Za-z])", name) else " ".join(words(name))
    is_clock = is_text or _CLOCK_NAME.fullmatch(spelled) or looks.are_unix_times(times[np.isfinite(times)])
    counts = np.count_nonzero(steps == 1) >= 0.9 * len(steps)
    if not (is_clock or counts):
        could_be = may_be_unnamed or _COUNTER_NAME.fullmatch(spelled)
        if not (could_be and samples_per_tick < 1.5 and _are_steady(usual)):
            return None
    return ClockRate(bool(counts and not is_clock), float(usual.mean()), max_step)


def _rise(steps: NDArray[np.float64]) -> bool:
    return bool(np.count_nonzero(steps > 0) > 5 * np.count_nonzero(steps < 0))


def _are_steady(steps: NDArray[np.float64]) -> bool:
    if len(steps) < _FEWEST_MOVES * _STRIDE:
        return len(steps) >= _FEWEST_MOVES and bool(np.allclose(steps, steps.mean(), rtol=0.25, atol=0))
    strides = np.diff(steps.cumsum()[::_STRIDE])
    return bool(np.isclose(strides, np.median(strides), rtol=0.2, atol=0).mean() >= 0.9)
