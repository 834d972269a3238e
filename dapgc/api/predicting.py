"""Using a model on rows: predictions, their accuracy, and the reasons for one of them."""

from __future__ import annotations

import difflib
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, BinaryIO

from dapgc.api.data import Data, batches
from dapgc.errors import DapgcError
from dapgc.limits import MAX_CLASSES
from dapgc.model import Model

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from dapgc.table import ReadOptions
    from dapgc.views.explain import Explanation
    from dapgc.views.metrics import Evaluation

# A signed number or word, such as -1 or +ve, or signs alone: none can call or combine anything.
_INERT = re.compile(r"[-+@](\d*[.,]?\d+[eE][-+]\d+|[\w .,%]*)|[-+=@/ ]+")
_PROBABILITIES_AT_ONCE = 2**19


def predict(model: Model, data: Data, *, options: ReadOptions | None = None) -> list[str]:
    """The label of each row."""
    from dapgc.predictor import Predictor

    predictor, labels = Predictor(model, brief=True), model.schema.labels
    chunks = (predictor.classes(batch.rows).tolist() for batch in batches(model, data, options))
    return [labels[index] for chunk in chunks for index in chunk]


def predict_csv(
    model: Model,
    data: Data,
    stream: BinaryIO,
    *,
    proba: bool = False,
    exact_labels: bool = False,
    options: ReadOptions | None = None,
) -> int:
    """Write a line of CSV for each row, in bounded memory, and return how many rows there were.

    A label that a spreadsheet would run as a formula gets a leading apostrophe, unless `exact_labels`.
    """
    from dapgc.predictor import Predictor
    from dapgc.predictor.lines import LinePrinter

    predictor, labels = Predictor(model, brief=True), model.schema.labels
    cells = [_quote("'" + label if is_formula(label) and not exact_labels else label) for label in labels]
    printer = LinePrinter(predictor, cells, proba)
    header = ["prediction", *(_quote(f"probability_{label}") for label in labels if proba)]
    # The header waits until the input has proved readable.
    pending, rows = ",".join(header).encode() + b"\n", 0
    for batch in batches(model, data, options):
        for lines in printer.lines(batch.rows):
            stream.write(pending + lines)
            pending = b""
        rows += len(batch.rows)
    stream.write(pending)
    return rows


def is_formula(label: str) -> bool:
    text = label.strip()
    return text.startswith(("=", "+", "-", "@")) and not _INERT.fullmatch(text)


def _quote(cell: str) -> str:
    """Unlike the csv module's, this quoting also covers the separators that a spreadsheet may assume."""
    return '"' + cell.replace('"', '""') + '"' if re.search(r'[,;"\t\r\n]|^$', cell) else cell


def evaluate(model: Model, data: Data, *, options: ReadOptions | None = None) -> tuple[Evaluation, int]:
    """How the model does on labelled rows, and how many rows were left out for having no label."""
    import numpy as np

    from dapgc.encoding.digest import RowsDigest
    from dapgc.predictor import Predictor
    from dapgc.views.histograms import HistogramCounter, log_loss, mean_auc
    from dapgc.views.metrics import Evaluation, estimate

    classes = len(model.schema.labels)
    predictor = Predictor(model, brief=True)
    digest, counter = RowsDigest(model), HistogramCounter(classes)
    known = {label: index for index, label in enumerate(model.schema.labels)}
    pairs: Counter[int] = Counter()
    unlabelled, at_once = 0, _PROBABILITIES_AT_ONCE // classes
    for batch in batches(model, data, options, labelled=True):
        indices = [
            -1 if label is None else known.setdefault(label, len(known)) for label in batch.labels or ()
        ]
        if len(known) - classes > MAX_CLASSES:
            raise DapgcError(f"over {MAX_CLASSES:,} labels are new to the model: is the target column right?")
        true, rows = np.array(indices, np.int64), batch.rows
        digest.add(rows[:, digest.slots], true)
        if left_out := np.count_nonzero(true < 0):
            true, rows, unlabelled = true[true >= 0], rows[true >= 0], unlabelled + int(left_out)
        for start in range(0, len(true), at_once):
            some, probabilities = (
                true[start : start + at_once],
                predictor.probabilities(rows[start : start + at_once]),
            )
            counter.add(some, probabilities)
            found, counts = np.unique(some * classes + probabilities.argmax(axis=1), return_counts=True)
            pairs.update(dict(zip(found.tolist(), counts.tolist(), strict=True)))
    evaluation = Evaluation.from_confusion(
        tuple(known), ((*divmod(pair, classes), n) for pair, n in pairs.items())
    )
    histograms = list(counter.histograms([score.rows for score in evaluation.classes]))
    evaluation = replace(
        evaluation,
        operating_point=model.training.operating_point,
        log_loss=log_loss(histograms),
        auc=mean_auc(histograms),
        histograms=histograms,
    )
    if model.point.rows_digest and model.point.rows_digest == digest.hex():
        evaluation = replace(evaluation, fitted=True, held_out=estimate(model, model.point))
    return evaluation, unlabelled


def plot(evaluation: Evaluation) -> str:
    """The ROC and calibration plots of what `evaluate` gave, side by side as SVG."""
    from dapgc.views.probability_plots import side_by_side

    if not evaluation.histograms:
        raise DapgcError("the estimate from training has no probabilities to plot: evaluate some rows")
    return side_by_side(evaluation)


def explain(
    model: Model,
    data: Data = None,
    *,
    row: int = 0,
    values: Mapping[str, object] | None = None,
    options: ReadOptions | None = None,
) -> Explanation:
    """Why one row gets its label. `row` counts from 0; `values`, by column name, replace the row's own."""
    import numpy as np
    import polars as pl

    from dapgc.table import rows_from_arrays
    from dapgc.views.explain import explain

    slots = model.schema.slots
    given = {_slot_named(model, name): value for name, value in (values or {}).items()}
    if data is None:
        if absent := [repr(slots[slot].name) for slot in model.used_slots if slot not in given]:
            more = f" and {len(absent) - 8} more" if len(absent) > 8 else ""
            raise DapgcError(f"the model also needs a value for {', '.join(absent[:8])}{more}")
        raw = np.full(len(slots), np.nan, np.float32)
    else:
        raw = _row_at(row, (batch.rows for batch in batches(model, data, options)))
    if needed := [slot for slot in model.used_slots if slot in given]:
        frame = pl.DataFrame({slots[slot].name: [given[slot]] for slot in needed})
        raw[needed] = rows_from_arrays(frame, model.schema, needed)[0, needed]
    return explain(model, raw.tolist())


def _slot_named(model: Model, name: str) -> int:
    names = [slot.name for slot in model.schema.slots]
    if name in names:
        return names.index(name)
    folded = [each.casefold() for each in names]
    if folded.count(name.casefold()) == 1:
        return folded.index(name.casefold())
    hint = "".join(f": did you mean {near!r}?" for near in difflib.get_close_matches(name, names, 1))
    raise DapgcError(f"the model has no column {name!r}{hint}")


def _row_at(index: int, blocks: Iterator[NDArray[np.float32]]) -> NDArray[np.float32]:
    seen = 0
    for rows in blocks:
        if 0 <= index - seen < len(rows):
            return rows[index - seen].copy()
        seen += len(rows)
    raise DapgcError(f"there is no such row: the data has {seen:,}")
