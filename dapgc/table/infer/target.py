"""Which column holds the labels, and whether they are labels at all."""

from contextlib import suppress

import numpy as np
import polars as pl

from dapgc.errors import DapgcError
from dapgc.limits import MAX_CLASSES
from dapgc.table.columns import Texts
from dapgc.table.infer.kinds import why_ignore_texts
from dapgc.table.source import Chunk, NestedValues, Source
from dapgc.table.spelling import fold, listed, quoted
from dapgc.table.text.numbers import NumberFormat

TARGET_NAMES = ("class", "label", "target")
FEW_NUMBERS = 20
FEW_WORDS = 100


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
    if len(texts.present[0]) < distinct or why_ignore_texts("", texts):
        return False
    numbers, words = number_format.parse(texts.values)
    if len(words):
        return 2 * len(words) >= distinct or distinct <= FEW_NUMBERS
    whole = np.array_equal(numbers, np.floor(numbers))
    return whole and (
        distinct <= FEW_NUMBERS
        or (np.ptp(numbers) == distinct - 1 and 4 * texts.counts.min() >= texts.counts.max())
    )


def ask_for_target(source: Source, last: int, first_chunk: Chunk, number_format: NumberFormat) -> DapgcError:
    candidates = []
    for index, name in enumerate(source.names):
        with suppress(NestedValues):
            if index != last and is_plainly_label(Texts.of(first_chunk.column(index)), number_format):
                candidates.append(name)
    return DapgcError(
        f"choose the label column with --target: none is named class, label or target, and the last, "
        f"{quoted(source.names[last])}, is not plainly a label (few values, none empty)"
        + (f"; candidates are {listed(candidates, 12)}" if candidates else "")
    )


def refuse_unless_classes(texts: Texts, name: str, number_format: NumberFormat, trusted: bool) -> None:
    """Refuse measurements. Unless the labels are `trusted`, also refuse values that seldom recur."""
    distinct, rows = len(texts.values), len(texts.codes)
    numbers, words = number_format.parse(texts.values)
    numeric = 10 * len(words) < distinct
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


def refuse_too_many_classes(labels: pl.Series | tuple[str, ...], name: str) -> None:
    if len(labels) > MAX_CLASSES:
        raise DapgcError(
            f"the target {quoted(name)} has {len(labels):,} classes, more than the limit of {MAX_CLASSES:,}"
        )
