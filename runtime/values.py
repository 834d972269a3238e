"""How one value is read: as a number, as a category, or as missing.

The table reader imports this file, and each emitted Python module holds a copy of the definitions that it
needs. So it keeps to what MicroPython has of the standard library, whose patterns lack counted repeats and
`fullmatch`, and whose character classes hold single bytes.
"""

import re
from array import array
from collections.abc import Callable, Sequence

try:
    from unicodedata import normalize

    casefold = str.casefold
except ImportError:  # MicroPython knows the cases of ASCII letters alone, and no look-alike characters.
    normalize, casefold = lambda form, text: text, str.lower

MISSING_MARKS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "?"})
# Among words these are categories like any other.
MISSING_NUMBER_MARKS = MISSING_MARKS | {"none", "."}
PLAIN_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?$")
# It has three decimals, or a mark between thousands.
EITHER_MARK = re.compile(r"[-+]?[1-9][0-9]?[0-9]?([.,])[0-9][0-9][0-9]$")
ZERO_FRACTION = re.compile(r"([-+]?[0-9]+)(?:,00?|\.0+)$")
DECIMAL_COMMA = re.compile(r"[-+]?[0-9]+,[0-9]+$")
# Characters that an editor would not show, each with what it stands for.
HIDDEN = {"\0": "", "\u200b": "", "\ufeff": "", "\xa0": " ", "\u202f": " "}
_UNUSUAL = re.compile("[^ -~]")
_NAN = float("nan")
_UNSEEN = -1


def as_text(value: object) -> str:
    """As a CSV would have it."""
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    # NaN and NaT are unequal to themselves, and pandas' NA gives no boolean at all.
    return "" if value is None or (value != value) is True else str(value)


def number_pattern(decimal: str) -> str:
    """A number with this decimal mark, with or without marks between thousands."""
    group = "(?:\xa0|\u202f|[ '" + ("." if decimal == "," else ",") + "])"
    digits = f"(?:[1-9][0-9]?[0-9]?(?:{group}[0-9][0-9][0-9])+|[0-9]*)"
    return f"^[-+]?{digits}(?:[{decimal}][0-9]*)?(?:[eE][-+]?[0-9]+)?$"


def read_number(value: float | str | bytes, decimal: str | None) -> float:
    """NaN if it is missing. The `decimal` mark settles a text with two readings, such as 1,234."""
    if type(value) is str:
        text = value
    else:
        try:
            if not isinstance(value, (str, bytes)):
                return float(value)
        except (TypeError, OverflowError):
            if hasattr(value, "total_seconds"):
                return value.total_seconds()
        text = as_text(value)
    text = text.strip().lower()
    # float() alone would also take 1_000, and the digits of other scripts.
    if PLAIN_NUMBER.match(text) and (decimal != "," or "." not in text):
        return float(text)
    if text in MISSING_NUMBER_MARKS:
        return _NAN
    if text in ("false", "true"):
        return float(text == "true")
    if re.match("[-+]?(inf|infinity|nan)$", text):
        return float(text)
    text = text.replace("\u2212", "-", 1)
    marks = [mark for mark in ".," if re.match(number_pattern(mark), text) and re.match("[^e]*[0-9]", text)]
    marks = [decimal] if decimal in marks else [mark for mark in marks if mark == "." or mark in text]
    if len(marks) != 1:
        raise ValueError(f"{value!r} {'has two readings' if marks else 'is not a number'}")
    return float("".join(char for char in text if char in "-+0123456789e" + marks[0]).replace(",", "."))


def clean(text: str) -> str:
    """Without what an editor would not show: outer spaces, and the choice between look-alike characters."""
    if _UNUSUAL.search(text):
        for hidden, shown in HIDDEN.items():
            text = text.replace(hidden, shown)
        text = normalize("NFC", text)
    return text.strip()


def squeeze(text: str) -> str:
    return " ".join(clean(text).split())


def fold(text: str) -> str:
    """Equal for texts that differ only by letter case or spaces."""
    return casefold(squeeze(text))


def fold_value(text: str) -> str:
    """Equal for values that differ only by case, spaces, the width of their letters or a final period."""
    folded = fold(normalize("NFKC", text))
    return folded[:-1] if folded.endswith(".") and folded != "." else folded


def category_spelling(text: str, decimal: str | None) -> str | None:
    """None if it is missing."""
    text = clean(text)
    if text.lower() in MISSING_MARKS:
        return None
    if decimal == "," and DECIMAL_COMMA.match(text):
        text = text.replace(",", ".")
    whole = ZERO_FRACTION.match(text)
    return whole.group(1) if whole else text


def category_key(text: str) -> str | float:
    """A frame turns the code 02134 into the number 2134, which must still be found."""
    text = fold_value(text)
    return float(text) if len(text) <= 15 and PLAIN_NUMBER.match(text) else text


class Lookup:
    """Finds a known text: as spelled, or else by ever looser keys. A key that several share finds none.

    Training merges spellings by `squeeze` or by `fold_value`, so those are tried before any other `key`.
    With no `key`, letter case counts.
    """

    def __init__(self, known: Sequence[str], key: Callable[[str], object] | None) -> None:
        self.stages = []
        for each in (str, squeeze, fold_value, key) if key else (str, squeeze):
            indices: dict[object, int] = {}
            for index, loose in enumerate(map(each, known)):
                indices[loose] = _UNSEEN if loose in indices else index
            self.stages.append((each, indices))

    def find(self, text: str) -> int:
        for key, indices in self.stages:
            index = indices.get(key(text))
            if index is not None:
                return index
        return _UNSEEN


class Categories(Lookup):
    """Reads the values of a category column."""

    def __init__(self, known: Sequence[str], decimal: str | None) -> None:
        super().__init__(known, category_key)
        self.decimal = decimal
        # A float32 array turns the category 0.1 into 0.10000000149011612.
        fractions = [name for name in known if PLAIN_NUMBER.match(name) and float(name) % 1]
        rounded = map(str, array("f", [float(name) for name in fractions]))
        self.stages.append((str, dict(zip(rounded, map(self.find, fractions)))))  # noqa: B905

    def index(self, value: object) -> float:
        """NaN if it is missing, and -1 if training never saw it."""
        text = as_text(value)
        index: float = self.stages[0][1].get(text, _UNSEEN)
        # 1,5 is the category 1.5 unless it is one itself.
        for decimal in None, self.decimal if EITHER_MARK.match(clean(text)) else ",":
            if index == _UNSEEN:
                spelling = category_spelling(text, decimal)
                index = _NAN if spelling is None else self.find(spelling)
        return index
