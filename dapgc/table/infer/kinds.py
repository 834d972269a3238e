"""What a column is: a measurement, a category, a number column with faults, or nothing to learn from."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dapgc.table.columns import Texts
from dapgc.table.spelling import words
from dapgc.table.text.numbers import NumberFormat

ROW_NUMBER = "row number"
_ID_NAME = re.compile(
    r"(.* )?(id|uuid|guid)|id .*|(row|user|customer|patient|passenger|sample|record)id"
    r"|(row )?(index|idx)|row|rownames?|rownum|row names?|no|nr|#|unnamed 0|serial|s no|sl no"
    r"|(row|sample|sample code|serial|case|record|patient|customer|order|invoice) (number|num|no|nr|#)"
)
_CLOCK_NAME = re.compile(
    r"(t s|t ms|ts|time|elapsed|elapsed time|uptime|epoch|millis|micros)"
    r"( (s|sec|secs|seconds|ms|us|µs|ns|millis))?"
)
_DATE_NAME = re.compile(r"(.* )?(date|datetime|timestamp|time stamp|unixtime)( .*)?|(created|updated) at")
_NOTES_NAME = re.compile(r"(.* )?(comments?|notes?|remarks?|description)")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIMESTAMP = (
    r"(?i)^((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?("
    r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}([ t_].*|z)?|(19|20)\d\d-(0[1-9]|1[0-2])|\d{8}t\d+z?"
    r"|\d{1,2}[-/]\d{1,2}[-/](\d{2}|\d{4})(,? .*)?|\d{1,2}\.\d{1,2}\.\d{4}(,? .*)?|\d\d\.\d\d\.\d\d(,? .*)?"
    r"|\d{1,2}:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?"
    rf"|\d{{1,2}}\.?[- ]{_MONTH}\.?[- ]\d{{2,4}}(,? .*)?|{_MONTH}\.? +\d{{1,2}},? \d\d.*"
    r")$"
)
# What stands around the digits of "12 kg", "$3.50" or "45%".
_DRESSED_NUMBER = r"^[-+(]?([$€£¥₹]?) ?[-+]?\d[\d.,\s]*?\s*([^\d.,\s][^\d]{0,7}\d?)?$"
# Spreadsheets count days from 1900, so this is 1954. Other ways to write a date as a number are larger.
_FIRST_SERIAL_DATE = 20_000
_UNIX_SECONDS = (1e9, 2.2e9)


def _phrase(name: str) -> str:
    return " ".join(words(name))


def _identifies(name: str, distinct: int, filled: int) -> bool:
    return bool(_ID_NAME.fullmatch(_phrase(name))) and distinct > min(max(10, filled // 5), filled - 1, 1000)


def why_ignore_numbers(name: str, values: NDArray) -> str | None:
    phrase = _phrase(name)
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        values = values[np.isfinite(values)]
    if not len(values):
        return "empty"
    rows, low, high = len(values), values.min().item(), values.max().item()
    if low == high:
        return None
    whole = values.dtype.kind != "f" or (low.is_integer() and np.array_equal(values, np.floor(values)))
    if whole and _ID_NAME.fullmatch(phrase) and _identifies(name, len(np.unique(values)), rows):
        return "id"
    if _DATE_NAME.fullmatch(phrase) and low > _FIRST_SERIAL_DATE:
        return "timestamp"
    first, last = _UNIX_SECONDS
    in_unix_range = any(first * unit <= low and high <= last * unit for unit in (1, 1e3, 1e6, 1e9))
    clock_name = name == "t" or _CLOCK_NAME.fullmatch(phrase) or _DATE_NAME.fullmatch(phrase)
    if in_unix_range and clock_name:
        return "timestamp"
    if (in_unix_range or clock_name) and rows >= 10:
        # A logger's clock rises from row to row, and may restart with each recording.
        rises, falls = int((values[1:] > values[:-1]).sum()), int((values[1:] < values[:-1]).sum())
        if max(rises, falls) >= max(9, 20 * min(rises, falls)):
            return "timestamp"
    return ROW_NUMBER if whole and _counts_rows(values, low, high) else None


def _counts_rows(values: NDArray, low: float, high: float) -> bool:
    """Measurements repeat or leave gaps. Only a count uses most whole numbers in its range, once each."""
    rows, span = len(values), high - low + 1
    if rows < (10 if low in (0, 1) else 20) or not rows / 5 < span < rows / 0.6:
        return False
    if np.count_nonzero(np.diff(values.astype(np.float64)) == 1) >= 0.95 * (rows - 1):
        return True
    return rows >= 20 and span >= rows and len(np.unique(values)) == rows


def why_ignore_texts(name: str, texts: Texts) -> str | None:
    values, counts = texts.present
    distinct, filled = len(values), int(counts.sum())
    if not distinct:
        return "empty"
    if 10 * values.head(1000).str.contains(_TIMESTAMP).sum() >= 9 * min(distinct, 1000):
        return "timestamp"
    return "id" if _identifies(name, distinct, filled) else None


def why_ignore_words(name: str, texts: Texts) -> str | None:
    """For a column that is certainly not numbers: categories recur, and ids and sentences do not."""
    values, counts = texts.present
    distinct, filled = len(values), int(counts.sum())
    word_counts = values.head(1000).str.count_matches(r"\S+").to_numpy()
    seldom_recur = (
        (distinct >= 5 and 10 * distinct >= 9 * filled)
        or (distinct > 20 and 2 * distinct > filled)
        or (distinct > 1000 and 5 * distinct > filled)
    )
    if seldom_recur:
        return "free text" if word_counts.mean() >= 2 else "id"
    if word_counts.mean() >= 3 and _NOTES_NAME.fullmatch(_phrase(name)) and (counts == 1).any():
        return "free text"
    return None


def are_faulty_numbers(texts: Texts, number_format: NumberFormat) -> bool:
    """Whether a column with cells that are not numbers was meant to be numbers all the same."""
    if not any(char.isdigit() for text in texts.values.head(1000) for char in text):
        return False
    numbers, bad = number_format.parse(texts.values)
    good = ~np.isnan(numbers)
    good_cells, bad_cells = int(texts.counts[good].sum()), int(texts.counts[bad].sum())
    share = bad_cells / max(good_cells + bad_cells, 1)
    fractional = bool((numbers > np.floor(numbers)).any())
    if share <= (0.5 if fractional else 0.15) or bad_cells <= min(2, good_cells):
        return True
    measured = fractional or bool(good.sum() > 12)
    if len(bad) <= 5 and (share <= 0.2 or (measured and np.count_nonzero(good) > len(bad))):
        return True
    others = texts.values.gather(bad[:1000])
    if any(10 * len(NumberFormat(mark).parse(others)[1]) < len(others) for mark in ".,"):
        return True
    parts = others.str.extract_groups(_DRESSED_NUMBER).struct.unnest()
    units = parts.select(pl.concat_str(pl.all(), ignore_nulls=True)).to_series()
    units = units.filter(units != "")
    # A few values such as "36 months" are categories.
    return 10 * len(units) >= 9 * len(others) and units.n_unique() <= 3 and (measured or len(bad) > 10)
