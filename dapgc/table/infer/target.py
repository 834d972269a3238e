"""Which column holds the labels, and whether they are labels at all."""

from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from dapgc.errors import DapgcError
from dapgc.limits import MAX_CLASSES
from dapgc.table.columns import Texts
from dapgc.table.infer.looks import is_timestamp
from dapgc.table.source import Source
from dapgc.table.spelling import fold, listed, quoted, words
from dapgc.table.text.numbers import NumberFormat

TARGET_NAMES = ("class", "label", "target")
FEW_NUMBERS = 20
FEW_WORDS = 100
_MOST_CANDIDATES = 12
_ROWS_TO_JUDGE = 20_000
LABEL_WORDS = {
    *TARGET_NAMES,
    "y",
    "outcome",
    "result",
    "diagnosis",
    "activity",
    "gesture",
    "state",
    "status",
}


def target_by_name(source: Source, taken: set[int]) -> int | None:
    named = [i for i, name in enumerate(source.names) if fold(name) in TARGET_NAMES and i not in taken]
    if len(named) > 1:
        raise DapgcError(f"choose the label column with --target: {listed([source.names[i] for i in named])}")
    return named[0] if named else None


def is_plainly_label(texts: Texts, number_format: NumberFormat) -> bool:
    """Few values that recur, and none missing."""
    distinct = len(texts.values)
    if not 2 <= distinct <= min(FEW_WORDS, max(2, len(texts.codes) // 2)):
        return False
    if len(texts.present[0]) < distinct or is_timestamp(texts):
        return False
    numbers, others = number_format.parse(texts.values)
    if len(others):
        return 2 * len(others) >= distinct or distinct <= FEW_NUMBERS
    whole = np.array_equal(numbers, np.floor(numbers))
    return whole and (
        distinct <= FEW_NUMBERS
        or (np.ptp(numbers) == distinct - 1 and 4 * texts.counts.min() >= texts.counts.max())
    )


def likely_targets(columns: Mapping[str, NDArray | Texts], number_format: NumberFormat) -> tuple[str, ...]:
    """Columns that could hold labels, the likeliest first: by name, then words, then those near an end."""
    last = len(columns) - 1
    ranked = sorted(
        (not LABEL_WORDS & set(words(name)), not isinstance(column, Texts), min(at, last - at), name)
        for at, (name, column) in enumerate(columns.items())
    )

    def could_be(name: str) -> bool:
        column = columns[name]
        if not isinstance(column, Texts) and len(np.unique(column[:_ROWS_TO_JUDGE])) > FEW_WORDS:
            return False
        texts = column if isinstance(column, Texts) else Texts.of(column[:_ROWS_TO_JUDGE])
        return is_plainly_label(texts, number_format)

    return tuple(islice(filter(could_be, (name for *_, name in ranked)), _MOST_CANDIDATES))


def ask_for_target(last: str, candidates: Sequence[str]) -> DapgcError:
    return DapgcError(
        f"choose the label column with --target: none is named class, label or target, and the last, "
        f"{quoted(last)}, is not plainly a label (few values, none empty)"
        + (f"; candidates are {listed(candidates, _MOST_CANDIDATES)}" if candidates else "")
    )


def refuse_unless_classes(texts: Texts, name: str, number_format: NumberFormat, trusted: bool) -> None:
    """Refuse measurements. Unless the labels are `trusted`, also refuse values that seldom recur."""
    distinct, rows = len(texts.values), len(texts.codes)
    numbers, others = number_format.parse(texts.values)
    numeric = 10 * len(others) < distinct
    fractional = numeric and bool((numbers > np.floor(numbers)).any())
    scattered = not trusted and distinct > FEW_NUMBERS and 4 * np.count_nonzero(texts.counts == 1) > distinct
    summary = f"{distinct:,} distinct values in {rows:,} rows"
    if (fractional and distinct > max(2, min(FEW_NUMBERS, rows // 2))) or (numeric and scattered):
        raise DapgcError(
            f"the target {quoted(name)} is continuous ({summary}), and dapgc predicts classes; "
            "bin it, choose another --target, or list it with --categorical if its values are classes"
        )
    if scattered and 2 * distinct > rows:
        raise DapgcError(
            f"the target {quoted(name)} looks like an id or free text ({summary}); "
            "choose another --target, or list it with --categorical if its values are classes"
        )


def refuse_too_many_classes(count: int, name: str) -> None:
    if count > MAX_CLASSES:
        raise DapgcError(
            f"the target {quoted(name)} has {count:,} classes, more than the limit of {MAX_CLASSES:,}"
        )
