"""What a column's name and the look of its values suggest. Either alone is never more than a doubt."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dapgc.table import row_order
from dapgc.table.columns import Texts
from dapgc.table.spelling import words

_PERSON = "subject|subj|participant|patient|person|individual|volunteer|speaker|user|customer|animal"
_SUBJECT = f"({_PERSON}|session|recording|trial|experiment|run)"
_NUMBERED = " ?(id|number|num|no|nr|#|code|name|index|idx)"
_SUBJECT_NAME = re.compile(f"{_SUBJECT}({_NUMBERED})?")
_NUMBERED_SUBJECT_NAME = re.compile(_SUBJECT + _NUMBERED)
_RECORD_NAME = re.compile(
    r"(.* )?(uuid|guid)|row ?(names?|index|idx)|unnamed 0|s no|sl no"
    rf"|({_SUBJECT}|row|passenger|sample|sample code|serial|case|record|order|invoice|transaction)"
    r" ?(id|number|num|no|nr|#)"
)
# Measurements go by these names too: the current Id, the gas NO, a CAN id.
_ID_NAME = re.compile(r"(.* )?id|id .*|index|idx|row|no|nr|#|serial")
_CLOCK_NAME = re.compile(
    r"(t|ts|time|elapsed|elapsed time|uptime|epoch|millis|micros|ticks?)"
    r"( (s|sec|secs|seconds|ms|us|µs|ns|millis))?"
)
_DATE_NAME = re.compile(
    r"(.* )?((?<!\bto )date|datetime|timestamp|time stamp|unixtime)( .*)?|(created|updated) at"
)
_NOTES_NAME = re.compile(r"(.* )?(comments?|notes?|remarks?|description)")

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    r"(?i)^((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?("
    r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}([ t_].*|z)?|(19|20)\d\d-(0[1-9]|1[0-2])|\d{8}t\d+z?"
    r"|\d{1,2}[-/.]\d{1,2}[-/.](\d{4}(,? .*)?|\d\d,? .*)|\d{1,2}/\d{1,2}/\d\d|\d{1,2}:\d\d(:\d\d)? ?[ap]m"
    rf"|\d{{1,2}}\.?[- ]{_MONTH}\.?[- ]\d{{2,4}}(,? .*)?|{_MONTH}\.? +\d{{1,2}},? \d\d.*"
    r")$"
)
# Times and short dates, but also titres, lap times, versions and fertiliser grades.
_TIME = r"^(\d{1,2}:\d\d(:\d\d)?([.,]\d+)?|\d{1,2}-\d{1,2}-\d\d|\d\d\.\d\d\.\d\d)$"
_UNIX_TIMES = [(1e9 * unit, 2.2e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]
# Spreadsheets' days from 1954 to 2050, years with their months, days and times run together, and Unix times.
_DATES_AS_NUMBERS = [(2e4, 5.5e4), *((1900 * 100.0**n, 2100 * 100.0**n) for n in range(1, 6)), (1e8, 2.2e18)]
_SPARSE_GAP, _WIDEST_READING, _REPEATS_BY_CHANCE = 20, 2**16, 7
_FEWEST_NUMBERED_NAMES = 8


def _is_named(pattern: re.Pattern[str], name: str) -> bool:
    return bool(pattern.fullmatch(" ".join(words(name))))


def _is_within(ranges: list[tuple[float, float]], values: NDArray) -> bool:
    return any(low <= values.min() and values.max() <= high for low, high in ranges)


def _are_spelled(pattern: str, values: pl.Series) -> bool:
    return 10 * values.head(1000).str.contains(pattern).sum() >= 9 * min(len(values), 1000)


def _are_many(distinct: int, filled: int) -> bool:
    return distinct > min(max(10, filled // 5), filled - 1, 1000)


def are_unix_times(values: NDArray) -> bool:
    return _is_within(_UNIX_TIMES, values)


def are_whole(values: NDArray) -> bool:
    return values.dtype.kind != "f" or (values[0].is_integer() and np.array_equal(values, np.floor(values)))


def names_subjects(name: str) -> bool:
    return _is_named(_SUBJECT_NAME, name)


def names_people(name: str) -> bool:
    return bool(re.match(_PERSON, " ".join(words(name))))


def numbers_subjects(name: str) -> bool:
    """As `patient_id` does, where `patient` alone could be a flag and `run` a score."""
    return _is_named(_NUMBERED_SUBJECT_NAME, name)


def is_timestamp(texts: Texts) -> bool:
    return _are_spelled(_DATE, texts.present[0]) or _are_spelled(_TIME, texts.present[0])


def as_times(texts: Texts) -> NDArray[np.float64] | None:
    """Each row as a number that rises with the time, if the texts look like times."""
    if not _are_spelled(_TIME, texts.present[0]):
        return None
    fields = texts.values.str.extract_all(r"\d+").cast(pl.List(pl.Float64))
    parts = np.array([fields.list.get(at, null_on_oob=True).fill_null(0).to_numpy() for at in range(3)])
    return (60.0 ** -np.arange(3) @ parts)[texts.codes]


def plain_numbers(name: str, values: NDArray) -> str | None:
    """What the finite `values` are, if both their name and their look say so."""
    if _has_id_name(name):
        is_sure = _is_named(_RECORD_NAME, name) or row_order.rises(values)
        if counts_rows(values) or (is_sure and are_serials(values)):
            return "id"
    elif _is_named(_DATE_NAME, name) and _is_within(_DATES_AS_NUMBERS, values):
        return "timestamp"
    is_clock = _has_clock_name(name)
    if are_unix_times(values):
        return "timestamp" if is_clock or row_order.rises(values) else None
    return "timestamp" if is_clock and row_order.rises_steadily(values) else None


def doubtful_numbers(name: str, values: NDArray) -> str | None:
    """What they might be, by their name or their look."""
    if _has_id_name(name) and are_whole(values) and _are_many(len(np.unique(values)), len(values)):
        return "id"
    if counts_rows(values):
        return "row number"
    return "timestamp" if _has_clock_name(name) and row_order.rises(values) else None


def _has_id_name(name: str) -> bool:
    return _is_named(_RECORD_NAME, name) or _is_named(_ID_NAME, name)


def _has_clock_name(name: str) -> bool:
    # A capital T is more often a temperature.
    return name != "T" and (_is_named(_CLOCK_NAME, name) or _is_named(_DATE_NAME, name))


def counts_rows(values: NDArray) -> bool:
    """Measurements repeat or leave gaps. Only a count uses most whole numbers in its range, once each."""
    low, rows = values.min().item(), len(values)
    span = values.max().item() - low + 1
    if rows < (10 if low in (0, 1) else 20) or not rows / 5 < span < rows / 0.6 or not are_whole(values):
        return False
    if np.count_nonzero(np.diff(values.astype(np.float64)) == 1) >= 0.95 * (rows - 1):
        return True
    return rows >= 20 and span >= rows and len(np.unique(values)) == rows


def are_serials(values: NDArray) -> bool:
    """Whole numbers that never repeat, or that lie too far apart for their few repeats to be chance."""
    distinct = np.unique(values)
    if distinct[0] < 0 or 2 * len(distinct) <= len(values) or not are_whole(distinct):
        return False
    return len(distinct) == len(values) or bool(np.median(np.diff(distinct)) > _SPARSE_GAP)


def could_be_readings(serials: NDArray) -> bool:
    """Whether they fit a converter's range, and are so sparse in it that readings would not repeat either."""
    high = serials.max().item()
    return high < _WIDEST_READING and len(serials) ** 2 / 2 < _REPEATS_BY_CHANCE * (
        high - serials.min().item()
    )


def are_numbered_names(texts: Texts) -> bool:
    """Whether they are one name with a running number, such as `take_12.wav`."""
    values = texts.present[0]
    stems = values.str.replace(r"\d+", "")
    return len(values) >= _FEWEST_NUMBERED_NAMES and stems.n_unique() == 1 and any(map(str.isalpha, stems[0]))


def plain_texts(name: str, texts: Texts) -> str | None:
    values, counts = texts.present
    if not len(values):
        return "empty"
    if _are_spelled(_DATE, values):
        return "timestamp"
    if (times := as_times(texts)) is not None:
        return "timestamp" if _is_named(_DATE_NAME, name) or row_order.rises_steadily(times) else None
    return "id" if _has_id_name(name) and 10 * len(values) >= 9 * counts.sum() else None


def doubtful_texts(name: str, texts: Texts) -> str | None:
    values, counts = texts.present
    if _are_spelled(_TIME, values):
        return "timestamp"
    if _has_id_name(name):
        return "id" if _are_many(len(values), int(counts.sum())) else None
    is_prose = _is_named(_NOTES_NAME, name) and _mean_words(values) >= 3 and (counts == 1).any()
    return "free text" if is_prose else None


def unrepeated_texts(texts: Texts) -> str | None:
    """Categories recur, and ids and sentences do not."""
    values, counts = texts.present
    distinct, filled = len(values), int(counts.sum())
    seldom_recur = (
        (distinct >= 5 and 10 * distinct >= 9 * filled)
        or (distinct > 20 and 2 * distinct > filled)
        or (distinct > 1000 and 5 * distinct > filled)
    )
    return ("free text" if _mean_words(values) >= 2 else "id") if seldom_recur else None


def _mean_words(values: pl.Series) -> float:
    return float(values.head(1000).str.count_matches(r"\S+").to_numpy().mean())
