"""Checking the Python and NumPy modules."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dapgc.emit.python.module_parts import script_rows
from dapgc.errors import DapgcError
from dapgc.verify.cases import Cases, pack_visits
from dapgc.verify.comparison import NO_ANSWER, Comparison
from dapgc.verify.subjects import Subject
from dapgc.verify.visits import visits_by_row


def load_module(file_name: str, text: str) -> ModuleType:
    module = ModuleType(file_name.removesuffix(".py"))
    try:
        exec(compile(text, file_name, "exec"), module.__dict__)
    except Exception as error:
        raise DapgcError(f"{file_name} cannot be imported: {error!r}") from error
    return module


class RowModule:
    """Runs a module whose functions take one row."""

    def __init__(self, subject: Subject, *_: object) -> None:
        self.shipped, self.traced = (
            load_module(*next(iter(f.items()))) for f in (subject.files, subject.traced)
        )

    def compare(self, cases: Cases, comparison: Comparison) -> None:
        rows = self._in_order(script_rows(cases.model.schema, cases.rows))
        self.traced.VISITS.clear()
        comparison.traces("predict", cases, pack_visits(self._visits(rows), *cases.traces.shape))
        # By repr, since False equals 0.
        indices = {repr(label): index for index, label in enumerate(cases.model.schema.label_values)}
        try:
            labels, classes, probabilities = (
                self._call(getattr(self.shipped, entry), rows)
                for entry in ("predict", "predict_class", "predict_proba")
            )
            comparison.classes(
                "predict", cases, np.array([indices.get(repr(label), NO_ANSWER) for label in labels])
            )
            comparison.classes("predict_class", cases, np.array(classes))
            comparison.probabilities("predict_proba", cases, np.array(probabilities))
        except Exception as error:
            raise DapgcError(f"the module raised {error!r}") from error

    def _in_order(self, rows: NDArray) -> Any:
        return rows.tolist()

    def _call(self, function: Callable, rows: Any) -> Any:
        return [function(row) for row in rows]

    def _visits(self, rows: Any) -> NDArray:
        visits, counts = self.traced.VISITS, []
        for row in rows:
            self.traced.predict_class(row)
            counts.append(len(visits))
        owners = np.repeat(np.arange(len(rows)), np.diff(counts, prepend=0))
        return np.column_stack([owners, np.array(visits, np.int64).reshape(-1, 2)])


class ArrayModule(RowModule):
    """Runs a module whose functions take all the rows at once."""

    def _in_order(self, rows: NDArray) -> Any:
        return rows

    def _call(self, function: Callable, rows: Any) -> Any:
        return function(rows).tolist()

    def _visits(self, rows: Any) -> NDArray:
        self.traced.predict_class(rows)
        return visits_by_row([(indices, node, sums) for node, indices, sums in self.traced.VISITS])
