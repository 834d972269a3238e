"""dapgc as a scikit-learn classifier."""

from __future__ import annotations

import copy
import html
import numbers
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import joblib
import numpy as np
from msgspec import structs
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted

from dapgc import api
from dapgc.api.cut_windows import as_log, as_windows
from dapgc.api.data import Data, PathLike, are_windows, batches
from dapgc.api.labels import (
    Variants,
    checked_labels,
    parsed_labels,
    values_and_variants,
    with_variant_columns,
)
from dapgc.api.readings import describe, interface_changes
from dapgc.api.terminal import progress_display, say
from dapgc.emit.targets import DEFAULT_LANG
from dapgc.errors import DapgcError
from dapgc.model import Model
from dapgc.options import SearchOptions, TrainOptions
from dapgc.predictor import Predictor
from dapgc.table import ReadOptions, Table, column_names, rows_from_arrays

if TYPE_CHECKING:
    from dapgc.verify import Verdict
    from dapgc.views.explain import Explanation


@dataclass(kw_only=True, eq=False, repr=False)
class DAPGClassifier(ClassifierMixin, BaseEstimator, SearchOptions):
    """A classifier small enough to read, which compiles to standalone source code.

    It takes arrays and pandas or polars frames, with text and missing values. The parameters are the
    options of `dapgc train`, and the same data and seed give the same model as that command.

    Parameters
    ----------
    max_bytes, max_instructions : hard limits on the model's size and on its longest path.
    max_mean_instructions, max_columns : limits on the training rows' mean path and on the columns read.
    chip : "cortex-m0", "cortex-m4" or "avr", whose compiler measures the C.
    max_flash, max_latency : hard limits on that chip, in bytes and in instructions, or cycles on AVR.
    int_type : the inputs of the C entry point for integers.
    window, hop : for an X of (windows, samples, channels). `window` is by default its samples, and emitted
        code answers every `hop` samples of a stream.
    time : a limit on the search, in seconds.
    effort : search about so many times as long, for a better model of its size.
    min_recall, max_false_alarms : an operating point, as one label and its share, such as {"yes": 0.9}.
    class_weight : "balanced", or a weight by label.
    restarts : how many searches to run, through joblib, keeping the best.
    categorical, numeric, drop : names of columns to read as categories, as numbers, or not at all.
    keep_case : labels or categories that differ by letter case are distinct.
    random_state : the seed.
    n_jobs : threads for one search; None is every core. It never changes the model.
    verbose : print how the columns were read, and the progress.
    method : "paper" is the published search, which the remaining parameters set.

    Attributes
    ----------
    model_ : the trained `dapgc.model.Model`.
    readings_ : how each column was read, by name.
    classes_, n_features_in_, feature_names_in_ : as everywhere in scikit-learn.
    """

    restarts: int = 1
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    drop: Sequence[str] = ()
    keep_case: bool = False
    random_state: int | np.random.RandomState | None = TrainOptions.seed
    n_jobs: int | None = None
    verbose: bool = False

    def fit(
        self,
        X: Data,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        validation: tuple[Data, Any] | None = None,
        like: DAPGClassifier | None = None,
    ) -> Self:
        """Train on `X`. `y` is the labels, or the name of the frame's column that holds them.

        Rows that share a value in `groups` are held out together. `validation` is an (X, y) to judge the
        model on. `like` keeps an earlier model's slots, category codes, integer units and class indices.
        Ctrl-C raises KeyboardInterrupt as usual, but leaves the best model so far fitted.
        """
        X = as_windows(X, self.window) if self.window is not None or are_windows(X) else _checked(X)
        y, labels = checked_labels(X, y)
        named = {key: _names(getattr(self, key)) for key in ("categorical", "numeric", "drop")}
        reading = ReadOptions(**named, keep_case=self.keep_case)
        earlier = None if like is None else like._fitted().model
        schema, window, hop = earlier.input_schema if earlier else None, None, self.hop
        if are_windows(X):
            window, hop = X.shape[1], hop or (earlier.stream.hop if earlier and earlier.stream else None)
            validation = validation and (as_windows(validation[0], window), validation[1])
        table = api.read(X, y, options=reading, like=schema, sample_weight=sample_weight, groups=groups)
        held_out = None if validation is None else api.read_validation(table, *validation, options=reading)
        if self.verbose:
            say("\n".join(describe(table)))
        for note in [
            *(() if self.verbose else table.notes + table.warnings),
            *interface_changes(schema, table.schema),
        ]:
            warnings.warn(note, stacklevel=2)
        values, variants = values_and_variants(table.classes[::window], table.schema.labels, labels)
        with progress_display(not self.verbose) as report, api.Interruption(progress=report) as watch:
            model = api.train(
                table,
                replace(self._options(values, table), window=window, hop=_plain(hop)),
                validation=held_out,
                restarts=self.restarts,
                progress=watch.report,
                stop=watch.stop,
            )
        self._set_model(Predictor(model), values, _has_names(X), variants)
        if model.training.ran_out_of_time:
            warnings.warn("the time limit cut the search short", ConvergenceWarning, stacklevel=2)
        self.readings_ = {
            slot.name: text for slot, text in zip(table.schema.slots, table.readings, strict=True)
        }
        if watch.received:
            raise KeyboardInterrupt
        return self

    def predict(self, X: Data) -> NDArray:
        classes = self._fitted().classes(self._rows(X))
        return self._labels.take(classes)

    def predict_proba(self, X: Data) -> NDArray[np.float64]:
        """The probabilities of the emitted code, with a column for each of `classes_`."""
        shares = with_variant_columns(self._fitted().probabilities(self._rows(X)), self._variants)
        return shares if self._order is None else shares.take(self._order, axis=1)

    def score(self, X: Data, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. Any spelling of the predicted label is right."""
        self._fitted()
        if self._variants:
            usual = {label: self._labels[index] for label, (index, _) in self._variants.items()}
            y = [usual.get(label, label) for label in y]
        return super().score(X, y, sample_weight)

    def emit(self, lang: str = DEFAULT_LANG, folder: PathLike = ".", **options: Any) -> list[Path]:
        """Write standalone source files. `options` are those of `dapgc.api.emit`."""
        return api.emit(self._fitted().model, lang, folder, **options)

    def verify(self, X: Data = None, **options: Any) -> Verdict:
        """Compare emitted code with the interpreter. `options` are those of `dapgc.api.verify`."""
        model, data = self._fitted().model, None if X is None else self._matched(X)
        if model.stream and data is not None:
            data, options["options"] = as_log(model.stream, data)
        return api.verify(model, data, **options)

    def show(self, view: str = "rules") -> str:
        """The model as "rules", "programs", "front", "dot", "mermaid", "svg" or "json"."""
        return api.show(self._fitted().model, view)

    def explain(self, X: Data, row: int = 0) -> Explanation:
        """Why this row or window of `X` gets its label."""
        return api.explain(self._fitted().model, self._matched(X), row=row)

    def at_point(self, index: int) -> Self:
        """A copy that uses another point of the size/accuracy front."""
        predictor = Predictor(self._fitted().model.at_point(index), brief=True)
        other = copy.copy(self)
        other._set_model(predictor, self._labels, hasattr(self, "feature_names_in_"), self._variants)
        return other

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write the JSON model file that the command reads. It replaces no other file without `force`."""
        api.save(self._fitted().model, path, force=force)

    @classmethod
    def load(cls, path: PathLike, *, text_labels: bool = False) -> Self:
        """Read a model file. Labels that spell numbers or booleans become those, unless `text_labels`."""
        model = api.load(path)
        labels = model.schema.labels
        method: Any = model.training.method
        loaded = cls(method=method, random_state=model.training.seed, **structs.asdict(model.deployment))
        if model.stream:
            loaded.set_params(window=model.stream.window, hop=model.stream.hop)
        values = np.array(labels, object) if text_labels else parsed_labels(labels)
        loaded._set_model(Predictor(model, brief=True), values, _is_named(model), {})
        return loaded

    def _options(self, values: NDArray, table: Table) -> TrainOptions:
        given = self.get_params()
        spelled = dict(zip(values.tolist(), table.schema.labels, strict=True))
        for name in ("class_weight", "min_recall", "max_false_alarms"):
            if isinstance(given[name], Mapping):
                given[name] = {spelled.get(key, str(key)): number for key, number in given[name].items()}
        seeded = isinstance(self.random_state, numbers.Integral)
        given["seed"] = (
            self.random_state if seeded else check_random_state(self.random_state).randint(2**31 - 1)
        )
        counts_back = self.n_jobs is not None and self.n_jobs < 0
        given["threads"] = max(1, joblib.cpu_count() + 1 + given["n_jobs"]) if counts_back else self.n_jobs
        return TrainOptions(**{field.name: _plain(given[field.name]) for field in fields(TrainOptions)})

    def _set_model(self, predictor: Predictor, labels: NDArray, named: bool, variants: Variants) -> None:
        """`labels` holds the user's value for each of the model's classes; scikit-learn wants them sorted."""
        model = predictor.model
        self.model_, self._predictor, self._labels, self._variants = model, predictor, labels, variants
        self._needed, self._by_name = model.used_slots, named or _is_named(model)
        spellings = np.append(labels, list(variants)).astype(labels.dtype.kind) if variants else labels
        order = np.argsort(spellings, kind="stable")
        self.classes_ = spellings[order]
        self._order = None if (np.diff(order) > 0).all() else order
        self.n_features_in_ = len(model.input_schema.slots)
        if named:
            self.feature_names_in_ = np.array([slot.name for slot in model.input_schema.slots], object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _fitted(self) -> Predictor:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._predictor

    def _matched(self, X: Data) -> Data:
        """Columns go by name if both sides have names, and else by position."""
        if stream := self.model_.stream:
            return as_windows(X, stream.window)
        X, count = _checked(X), self.n_features_in_
        names = column_names(X)
        if names is not None and (self._by_name or set(map(str, names)) == set(map(str, range(count)))):
            return X
        if (width := X.shape[1] if names is None else len(names)) != count:
            raise DapgcError(
                f"X has {width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return X if names is None else np.asarray(X)

    def _rows(self, X: Data) -> NDArray[np.float32]:
        if self.model_.stream:
            return np.concatenate([batch.rows for batch in batches(self.model_, self._matched(X), None)])
        return rows_from_arrays(self._matched(X), self.model_.schema, self._needed)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.non_deterministic = self.time is not None
        return tags

    def _repr_html_(self) -> str:
        text = repr(self)
        drawing = self.show("svg") if self.__sklearn_is_fitted__() else ""
        return f'<div><pre>{html.escape(text)}</pre><div style="overflow:auto">{drawing}</div></div>'

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}


def _plain(value: Any) -> Any:
    """A parameter grid made with NumPy holds its scalars."""
    return value.item() if isinstance(value, np.generic) else value


def _has_names(X: Data) -> bool:
    """As scikit-learn counts them: numbers are no feature names."""
    return any(isinstance(name, str) for name in column_names(X) or ())


def _is_named(model: Model) -> bool:
    return any(slot.name != f"x{index}" for index, slot in enumerate(model.input_schema.slots))


def _names(columns: Sequence[str]) -> Any:
    return (columns,) if isinstance(columns, str) else tuple(columns)


def _checked(X: Data) -> Data:
    """A frame as it is, and anything else as a 2-D array."""
    plain = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "fiub"
    if plain or column_names(X) is not None:
        return X
    array = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
    if np.ma.isMaskedArray(X):
        return X
    # NumPy turns the numbers in a list into text if any value is text.
    return np.array(X, object) if array.dtype.kind == "U" and isinstance(X, list) else array
