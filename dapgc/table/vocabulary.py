"""Categories and labels: which spellings mean the same, how each is written, and in what order."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from dapgc.errors import DapgcError
from dapgc.model.schema import UNSEEN
from dapgc.runtime.values import PLAIN_NUMBER, Lookup, clean, fold, fold_value, squeeze
from dapgc.table.columns import Texts
from dapgc.table.number_types import narrowest
from dapgc.table.spelling import listed, quoted

Key = Callable[[str], str | float]
lookup = lru_cache(maxsize=256)(Lookup)


def label_spelling(text: str) -> str | None:
    return clean(text) or None


def label_key(text: str) -> str:
    """A frame turns the label 1 into 1.0, which must still be found, but 01 is another label."""
    return fold_value(text).removesuffix(".0") if PLAIN_NUMBER.fullmatch(text) else fold_value(text)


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
        index = dict(zip(counts, map(lookup(known, None if keep_case else key).find, counts), strict=True))
        usual = self._usual({text: n for text, n in counts.items() if index[text] == UNSEEN}, keep_case)
        self.names = (*known, *in_order(set(usual.values())))
        position = {name: code for code, name in enumerate(self.names)}
        index |= {text: position[name] for text, name in usual.items()}
        code_of_text = narrowest(np.array([-1 if text is None else index[text] for text in spellings]))
        self.codes: NDArray = code_of_text[texts.codes]

    def _usual(self, counts: dict[str, int], keep_case: bool) -> dict[str, str]:
        """Each spelling's most common variant."""
        groups: dict[str, list[str]] = {}
        for text in sorted(counts, key=lambda text: (-counts[text], text)):
            groups.setdefault(squeeze(text) if keep_case else fold_value(text), []).append(text)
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
