"""How names, numbers and missing values are spelled, one text at a time."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

MISSING_MARKS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "?"})
# Among words these are categories like any other.
MISSING_NUMBER_MARKS = MISSING_MARKS | {"none", "."}

PLAIN_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_ANY_NUMBER = re.compile(
    r"[-+\u2212]?(?:[.,]?[0-9][0-9.,'\s]*(?:e[-+]?[0-9]+)?|inf|infinity)|true|false", re.I
)
_INVISIBLE = re.compile(r"[\x00\u200b\ufeff]")
_ODD_SPACE = re.compile(r"[\xa0\u202f]")


def clean(text: str) -> str:
    """Without what an editor would not show: outer spaces, and the choice between look-alike characters."""
    if text.isascii() and "\0" not in text:
        return text.strip()
    return unicodedata.normalize("NFC", _ODD_SPACE.sub(" ", _INVISIBLE.sub("", text))).strip()


def squeeze(text: str) -> str:
    return " ".join(clean(text).split())


def fold(text: str) -> str:
    """Equal for texts that differ only by letter case or spaces."""
    return squeeze(text).casefold()


def words(name: str) -> list[str]:
    """The lower-case words of a name such as `PassengerId` or `time_ms`."""
    return re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def looks_like_number(text: str) -> bool:
    return _ANY_NUMBER.fullmatch(text) is not None


def quoted(text: str) -> str:
    """For a one-line message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(texts: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(map(quoted, texts[:most]))
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


@lru_cache(maxsize=1024)
def are_words(categories: tuple[str, ...]) -> bool:
    """Whether none of them spells a number. Cached, since a prediction for one row asks it."""
    return not any(map(PLAIN_NUMBER.fullmatch, categories))
