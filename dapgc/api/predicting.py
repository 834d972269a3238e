"""Using a model on rows: predictions and their accuracy."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, cast

from dapgc.api.data import Data, batches, windows_of
from dapgc.errors import DapgcError
from dapgc.limits import MAX_CLASSES
from dapgc.model import Model
from dapgc.views.legend import row_noun

if TYPE_CHECKING:
    from dapgc.api.log_windows import WindowBatch
    from dapgc.table import ReadOptions
    from dapgc.views.metrics import Evaluation

# A signed number or word, such as -1 or +ve, or signs alone: none can call or combine anything.
_HARMLESS = re.compile(r"[-+@](\d*[.,]?\d+[eE][-+]\d+|[\w .,%]*)|[-+=@/ ]+")
_PROBABILITIES_AT_ONCE = 2**19


def predict(model: Model, data: Data, *, options: ReadOptions | None = None) -> list[str]:
    """The label of each row, or of each window of a log."""
    from dapgc.predictor import Predictor

    predictor, labels = Predictor(model, brief=True), model.schema.labels
    chunks = (predictor.classes(batch.rows).tolist() for batch in batches(model, data, options))
    return [labels[index] for chunk in chunks for index in chunk]


class WindowPrediction(NamedTuple):
    """`end_row` counts the rows of its file from 1. `file` is None unless there are several."""

    prediction: str
    end_row: int
    file: str | None


def predict_windows(
    model: Model, data: Data, *, options: ReadOptions | None = None
) -> Iterator[WindowPrediction]:
    """The label of each window of a log and where it ends, in bounded memory."""
    from dapgc.predictor import Predictor

    predictor = Predictor(model, brief=True)
    for batch in windows_of(model, data, options):
        for index, end in zip(predictor.classes(batch.rows).tolist(), batch.end_rows.tolist(), strict=True):
            yield WindowPrediction(model.schema.labels[index], end, batch.file)


def predict_csv(
    model: Model,
    data: Data,
    stream: BinaryIO,
    *,
    proba: bool = False,
    exact_labels: bool = False,
    options: ReadOptions | None = None,
) -> int:
    """Write a line of CSV for each row or window, in bounded memory, and return how many there were.

    A label that a spreadsheet would run as a formula gets a leading apostrophe, unless `exact_labels`.
    """
    from dapgc.predictor import Predictor
    from dapgc.predictor.lines import LinePrinter

    predictor, labels = Predictor(model, brief=True), model.schema.labels
    printer = LinePrinter(predictor, [_cell(label, exact_labels) for label in labels], proba)

    def header(file: str | None) -> bytes:
        where = ["end_row"] * bool(model.stream) + ["file"] * bool(model.stream and file)
        shares = [_quote(f"probability_{label}") for label in labels if proba]
        return ",".join(["prediction", *where, *shares]).encode() + b"\n"

    rows = 0
    for batch in batches(model, data, options):
        # The header waits until the input has proved readable.
        pending, places = b"" if rows else header(batch.file), []
        if model.stream:
            file = f",{_cell(batch.file, exact_labels)}" if batch.file else ""
            places = [f",{end}{file}" for end in cast("WindowBatch", batch).end_rows.tolist()]
        for lines in printer.lines(batch.rows, places):
            stream.write(pending + lines)
            pending = b""
        rows += len(batch.rows)
    if not rows:
        stream.write(header(None))
    return rows


def _cell(text: str, exact: bool) -> str:
    return _quote("'" + text if is_formula(text) and not exact else text)


def is_formula(label: str) -> bool:
    text = label.strip()
    return text.startswith(("=", "+", "-", "@")) and not _HARMLESS.fullmatch(text)


def _quote(cell: str) -> str:
    """Unlike the csv module's, this quoting also covers the separators that a spreadsheet may assume."""
    return '"' + cell.replace('"', '""') + '"' if re.search(r'[,;"\t\r\n]|^$', cell) else cell


def evaluate(model: Model, data: Data, *, options: ReadOptions | None = None) -> tuple[Evaluation, int]:
    """How the model does on labelled rows or their windows, and how many rows had no label."""
    import numpy as np

    from dapgc.api.log_windows import WindowBatch
    from dapgc.encoding.digest import RowsDigest
    from dapgc.predictor import Predictor
    from dapgc.views.excerpt import ExcerptPicker
    from dapgc.views.histograms import HistogramCounter, log_loss, mean_auc
    from dapgc.views.metrics import Evaluation, estimate

    classes = len(model.schema.labels)
    predictor = Predictor(model, brief=True)
    digest, counter = RowsDigest(model), HistogramCounter(classes)
    known = {label: index for index, label in enumerate(model.schema.labels)}
    pairs: Counter[int] = Counter()
    picker = ExcerptPicker(model) if model.stream else None
    unlabelled, at_once = 0, _PROBABILITIES_AT_ONCE // classes
    for batch in batches(model, data, options, labelled=True):
        labels = batch.labels or []
        index_of = {
            label: -1 if label is None else known.setdefault(label, len(known))
            for label in dict.fromkeys(labels)
        }
        if len(known) - classes > MAX_CLASSES:
            raise DapgcError(f"over {MAX_CLASSES:,} labels are new to the model: is the target column right?")
        true, rows = np.fromiter(map(index_of.__getitem__, labels), np.int64), batch.rows
        digest.add(rows[:, digest.slots], true)
        if left_out := np.count_nonzero(true < 0):
            true, rows, unlabelled = true[true >= 0], rows[true >= 0], unlabelled + int(left_out)
        if picker and isinstance(batch, WindowBatch) and batch.starts is not None:
            unlabelled += batch.unlabelled
            both = np.stack([true, predictor.classes(rows)])
            picker.add(batch.samples, (batch.file, batch.first_row), batch.starts, batch.ends, both)
        for start in range(0, len(true), at_once):
            some = true[start : start + at_once]
            probabilities = predictor.probabilities(rows[start : start + at_once])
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
        noun=row_noun(model),
        excerpt=picker.best if picker else None,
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
