"""How names, numbers and missing values are spelled, one text at a time."""

import re
from collections.abc import Sequence
from functools import lru_cache

from dapgc.runtime.values import MISSING_MARKS, MISSING_NUMBER_MARKS, PLAIN_NUMBER, clean, fold

__all__ = ["MISSING_MARKS", "MISSING_NUMBER_MARKS", "clean", "fold"]

_ANY_NUMBER = re.compile(
    r"[-+\u2212]?(?:[.,]?[0-9][0-9.,'\s]*(?:e[-+]?[0-9]+)?|inf|infinity)|true|false", re.I
)


@lru_cache(maxsize=64)
def words(name: str) -> tuple[str, ...]:
    """The lower-case words of a name such as `PassengerId` or `time_ms`. Many rules ask in turn."""
    return tuple(re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def looks_like_number(text: str) -> bool:
    return _ANY_NUMBER.fullmatch(text) is not None


def quoted(text: str) -> str:
    """For a one-line message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(texts: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(map(quoted, texts[:most]))
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"


@lru_cache(maxsize=1024)
def are_words(categories: tuple[str, ...]) -> bool:
    """Whether none of them spells a number. Cached, since a prediction for one row asks it."""
    return not any(map(PLAIN_NUMBER.fullmatch, categories))
