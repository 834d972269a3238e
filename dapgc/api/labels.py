"""Labels as the estimator's caller gives them, and as scikit-learn wants them back."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from dapgc.api.data import Data
from dapgc.errors import DapgcError
from dapgc.table import column_names

# The other spellings of merged labels, each with its class and its share of that class's rows.
Variants = dict[Any, tuple[int, float]]
_TEXTS_TO_CHECK = 10_000


def checked_labels(X: Data, y: Any) -> tuple[Any, NDArray]:
    """`y` as the reader takes it, and the labels of the rows that have one."""
    if y is None:
        raise DapgcError("DAPGClassifier requires y to be passed, but the target y is None")
    if isinstance(y, str):
        if y not in (column_names(X) or ()):
            raise DapgcError(f"X has no column {y!r} to take the labels from")
        column = X[y]
    else:
        y = column = y if hasattr(y, "name") else column_or_1d(y, warn=True)
    check_consistent_length(X, column)
    labels = _present(np.asarray(column))
    # The check sorts its labels, which is slow for text and could only find fault with another type.
    check_classification_targets(labels[:_TEXTS_TO_CHECK] if _is_all_text(labels) else labels)
    return y, labels


def _is_all_text(labels: NDArray) -> bool:
    return labels.dtype.kind == "U" or (labels.dtype.kind == "O" and set(map(type, labels.flat)) == {str})


def _present(labels: NDArray) -> NDArray:
    """Without the missing ones. Objects that are all numbers become an array of numbers."""
    if labels.dtype.kind == "f":
        return labels[~np.isnan(labels)]
    if labels.dtype.kind not in "OU" or (_is_all_text(labels) and all(map(str.strip, set(labels.tolist())))):
        return labels
    present = list(filter(_is_present, labels.tolist()))
    return np.array(present, labels.dtype if any(isinstance(label, str) for label in present) else None)


def _is_present(label: Any) -> bool:
    # NaN is unequal to itself, and pandas' NA gives no boolean at all.
    return (
        bool(label.strip()) if isinstance(label, str) else label is not None and str(label == label) == "True"
    )


def values_and_variants(
    classes: NDArray, spelled: Sequence[str], labels: NDArray
) -> tuple[NDArray, Variants]:
    """Each class's usual value, and the others. A class that `labels` lacks came from an earlier model."""
    rows = np.bincount(classes)
    counts = Counter(zip(classes.tolist(), labels.tolist(), strict=True))
    values = np.array(spelled, object) if labels.dtype.kind in "OU" else parsed_labels(spelled).astype(object)
    for (index, label), _ in reversed(counts.most_common()):
        values[index] = label
    usual = values.astype(labels.dtype if labels.dtype.kind != "U" else str)
    return usual, {
        label: (at, count / rows[at]) for (at, label), count in counts.items() if label != usual[at]
    }


def parsed_labels(labels: Sequence[str]) -> NDArray:
    """Only a spelling that the value would give back is parsed, so 01 and 1 stay two labels."""
    if {label.lower() for label in labels} == {"false", "true"} and len(labels) == 2:
        return np.array([label.lower() == "true" for label in labels])
    for kind in int, float:
        try:
            values = [kind(label) for label in labels]
        except ValueError:
            continue
        if list(map(str, values)) == list(labels) and len(set(values)) == len(values):
            return np.array(values)
    return np.array(labels, object)


def with_variant_columns(probabilities: NDArray[np.float64], variants: Variants) -> NDArray[np.float64]:
    """With a column for each variant, as scorers need. The predicted class's usual spelling stays on top."""
    if not variants:
        return probabilities
    classes, shares = map(np.array, zip(*variants.values(), strict=True))
    second, first = np.sort(probabilities, axis=1)[:, -2:].T
    given_away = np.bincount(classes, shares)[classes]
    most = np.where(
        probabilities.argmax(axis=1)[:, None] == classes, ((1 - second / first) * 0.99)[:, None], 1
    )
    parts = probabilities[:, classes] * shares * np.minimum(most / given_away, 1)
    return np.hstack([probabilities - parts @ np.eye(probabilities.shape[1])[classes], parts])
