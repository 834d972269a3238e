"""Categories and labels: which spellings mean the same, how each is written, and in what order."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from dapgc.errors import DapgcError
from dapgc.model.schema import UNSEEN
from dapgc.table.columns import Texts
from dapgc.table.spelling import MISSING_MARKS, PLAIN_NUMBER, clean, fold, listed, quoted, squeeze
from dapgc.table.text.numbers import narrowest

Key = Callable[[str], str | float]

_ZERO_FRACTION = re.compile(r"([-+]?[0-9]+)[.,]0{1,2}|([-+]?[0-9]+)\.0+")
_DECIMAL_COMMA = re.compile(r"[-+]?[0-9]+,[0-9]+")


def category_spelling(text: str, decimal: str | None) -> str | None:
    """None if it is missing."""
    text = clean(text)
    if text.lower() in MISSING_MARKS:
        return None
    if decimal == "," and _DECIMAL_COMMA.fullmatch(text):
        text = text.replace(",", ".")
    whole = _ZERO_FRACTION.fullmatch(text)
    return (whole[1] or whole[2]) if whole else text


def label_spelling(text: str) -> str | None:
    return clean(text) or None


def _fold_value(text: str) -> str:
    """Equal for values that differ only by case, spaces, the width of their letters or a final period."""
    folded = fold(unicodedata.normalize("NFKC", text))
    return folded.removesuffix(".") or folded


class Lookup:
    """Finds a known text: as spelled, or else as the only one that has the same `key`."""

    def __init__(self, known: Sequence[str], key: Key) -> None:
        self._key = key
        self._exact = {text: index for index, text in enumerate(known)}
        self._loose: dict[str | float, int] = {}
        for index, loose in enumerate(map(key, known)):
            self._loose[loose] = UNSEEN if loose in self._loose else index

    def find(self, text: str) -> int:
        return self._exact[text] if text in self._exact else self._loose.get(self._key(text), UNSEEN)


lookup = lru_cache(maxsize=256)(Lookup)


def category_key(text: str) -> str | float:
    """A frame turns the code 02134 into the number 2134, which must still be found."""
    return float(text) if len(text) <= 15 and PLAIN_NUMBER.fullmatch(text) else _fold_value(text)


def label_key(text: str) -> str:
    """A frame turns the label 1 into 1.0, which must still be found, but 01 is another label."""
    return _fold_value(text).removesuffix(".0") if PLAIN_NUMBER.fullmatch(text) else _fold_value(text)


def in_order(texts: Iterable[str]) -> list[str]:
    ordered = sorted(texts)
    return sorted(ordered, key=float) if all(map(PLAIN_NUMBER.fullmatch, ordered)) else ordered


class Vocabulary:
    """The distinct meanings of a column, and a code for each row, with -1 for missing.

    `spellings` has an entry for each of `texts.values`. Those in `known`, found by `key`, keep their place.
    """

    def __init__(
        self, texts: Texts, spellings: Sequence[str | None], known: tuple[str, ...], key: Key, keep_case: bool
    ) -> None:
        self.merged: list[str] = []
        self.case_may_matter: list[str] = []
        counts: Counter[str] = Counter()
        for spelling, count in zip(spellings, texts.counts.tolist(), strict=True):
            if spelling is not None:
                counts[spelling] += count
        index = {text: lookup(known, squeeze if keep_case else key).find(text) for text in counts}
        usual = self._usual({text: n for text, n in counts.items() if index[text] == UNSEEN}, keep_case)
        self.names = (*known, *in_order(set(usual.values())))
        position = {name: code for code, name in enumerate(self.names)}
        index |= {text: position[name] for text, name in usual.items()}
        self.codes: NDArray = narrowest(np.array([-1 if s is None else index[s] for s in spellings]))[
            texts.codes
        ]

    def _usual(self, counts: dict[str, int], keep_case: bool) -> dict[str, str]:
        """Each spelling's most common variant."""
        groups: dict[str, list[str]] = {}
        for text in sorted(counts, key=lambda text: (-counts[text], text)):
            groups.setdefault(squeeze(text) if keep_case else _fold_value(text), []).append(text)
        usual: dict[str, str] = {}
        for key, (first, *others) in groups.items():
            # In a short code, such as the genotypes Aa and aa, case has meaning unless it is a rare slip.
            is_code = len(key) <= 2 and key not in ("no", "ok", "on", "up")
            rivals = [
                text for text in others if fold(text) == fold(first) and 10 * counts[text] > counts[first]
            ]
            if is_code and rivals:
                self.case_may_matter = self.case_may_matter or [first, *others]
                usual |= {text: text for text in (first, *others)}
            else:
                self.merged += [f"{quoted(text)} as {quoted(first)}" for text in others]
                usual |= dict.fromkeys((first, *others), first)
        return usual

    def notes(self, column: str) -> list[str]:
        notes = []
        if self.merged:
            more = f" and {len(self.merged) - 3} more alike" if len(self.merged) > 3 else ""
            notes.append(f"in column {quoted(column)}, read {', '.join(self.merged[:3])}{more}")
        if self.case_may_matter:
            notes.append(f"in column {quoted(column)}, {listed(self.case_may_matter)} are kept apart")
        return notes

    def refuse_doubtful_case(self, column: str) -> None:
        if self.case_may_matter:
            raise DapgcError(
                f"the labels {listed(self.case_may_matter)} in column {quoted(column)} differ only by letter "
                "case; spell them alike, or pass --keep-case if they are different classes"
            )
