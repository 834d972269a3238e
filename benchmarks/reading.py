"""Reading against a bare polars read, and time and memory as tables grow."""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import Result, best_seconds, run_command, table_path
from dapgc.encoding import encode_table, fit_default
from dapgc.table import read_table

DAPGC = (sys.executable, "-m", "dapgc")
COLUMNS = 20
ROWS_AT_ONCE = 100_000
SEARCH_SECONDS = 10


def run(data: Path, full: bool) -> Iterator[Result]:
    yield from _against_polars(table_path(data, "mnist", "train"), repeats=5 if full else 2)
    with tempfile.TemporaryDirectory() as folder:
        yield from _growing(Path(folder), full)


def _read_and_encode(path: Path) -> None:
    table = read_table(path)
    encode_table(*fit_default(table), table)


def _against_polars(path: Path, repeats: int) -> Iterator[Result]:
    bare = best_seconds(partial(pl.read_csv, path), repeats)
    read = best_seconds(partial(read_table, path), repeats)
    encoded = best_seconds(partial(_read_and_encode, path), repeats)
    note = f"polars {bare:.2f} s"
    yield Result("mnist read / bare polars read", read / bare, "x", note=f"{read:.2f} s, {note}")
    yield Result(
        "mnist read and encode / bare polars read",
        encoded / bare,
        "x",
        at_most=2,
        note=f"{encoded:.2f} s, {note}",
    )


def _write_table(path: Path, rows: int) -> Path:
    """Sixteen real columns, two of whole numbers and two of categories. One column has missing values."""
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        for start in range(0, rows, ROWS_AT_ONCE):
            count = min(ROWS_AT_ONCE, rows - start)
            real = random.normal(size=(COLUMNS - 4, count)).round(4)
            whole, codes = random.integers(0, 1000, (2, count)), random.integers(0, 4, (2, count))
            score = real[0] - real[1] + (whole[0] > 500) + (codes[0] == 1) + random.normal(0, 0.3, count)
            real[2, random.random(count) < 0.02] = np.nan
            frame = pl.DataFrame(
                {
                    **{f"real{index}": column for index, column in enumerate(real)},
                    **{f"whole{index}": column for index, column in enumerate(whole)},
                    **{
                        f"side{index}": pl.Series(["north", "east", "south", "west"]).gather(column)
                        for index, column in enumerate(codes)
                    },
                    "class": np.digitize(score, [0, 1.5]),
                },
                nan_to_null=True,
            )
            frame.write_csv(file, include_header=not start, null_value="NA")
    return path


def _growing(folder: Path, full: bool) -> Iterator[Result]:
    """Quick mode uses a fifth of the rows, so the bound on training memory applies only to full mode."""
    rows = 5_000_000 if full else 1_000_000
    large, small = _write_table(folder / "large.csv", rows), _write_table(folder / "small.csv", rows // 10)
    model = folder / "model"
    seconds, peak = run_command([*DAPGC, "train", large, "-o", model, "--time", str(SEARCH_SECONDS)])
    note = f"{seconds:.0f} s with --time {SEARCH_SECONDS}"
    yield Result(f"train peak, {rows:,} x {COLUMNS}", peak, "MB", at_most=4096 if full else None, note=note)

    def predict(table: Path) -> tuple[float, float]:
        return min(run_command([*DAPGC, "predict", model, table, "-o", folder / "out.csv"]) for _ in range(2))

    start_up, _ = predict(_write_table(folder / "tiny.csv", 10))
    (small_seconds, small_peak), (large_seconds, large_peak) = predict(small), predict(large)
    yield Result(f"predict, {rows:,} rows", rows / large_seconds / 1e6, "M rows/s")
    yield Result(
        "predict time, ten times the rows",
        large_seconds / small_seconds,
        "x",
        at_most=12,
        note=f"{small_seconds:.2f} s to {large_seconds:.2f} s, of which start-up is {start_up:.2f} s",
    )
    yield Result(
        "predict peak, ten times the rows",
        large_peak / small_peak,
        "x",
        at_most=1.5,
        note=f"{small_peak:.0f} MB to {large_peak:.0f} MB",
    )
