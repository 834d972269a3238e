"""How well predictions match the truth."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import TYPE_CHECKING, Any, Self

from dapgc.errors import DapgcError
from dapgc.model import Model, Point
from dapgc.model.model import OperatingPoint
from dapgc.views.alarms import Alarms
from dapgc.views.legend import row_noun
from dapgc.views.text import aligned, cell_name, decimal_share, percent, printable, shortened, value_name
from dapgc.wording import counted

if TYPE_CHECKING:
    from dapgc.views.excerpt import LogExcerpt
    from dapgc.views.histograms import Histogram

ConfusionCount = tuple[int, int, int]

_MOST_CLASSES_IN_FULL = 30
_LINES_IN_EXCERPT = 15
_WIDEST_MATRIX = 160


@dataclass(frozen=True)
class ClassScore:
    """Precision is None for a class that was never predicted, and recall for one with no rows."""

    label: str
    rows: int
    precision: float | None
    recall: float | None


@dataclass(frozen=True)
class Evaluation:
    """`cells` holds (true class, predicted class, rows) for each pair that occurred.

    A label that the model does not know is a class like any other, which is never predicted. `source`
    says in words which rows these are. If they are those that the model was trained on, `fitted` is set and
    `held_out` is the estimate from training, if there is one. That has no `log_loss`, `auc` or `histograms`,
    since training keeps no probabilities. For a log, the rows are windows, as `noun` says, and `excerpt` is
    a stretch to plot.
    """

    labels: tuple[str, ...]
    cells: tuple[ConfusionCount, ...]
    source: str = ""
    fitted: bool = False
    held_out: "Evaluation | None" = None
    operating_point: OperatingPoint | None = None
    log_loss: float | None = None
    auc: float | None = None
    histograms: "list[Histogram]" = field(default_factory=list, compare=False, repr=False)
    noun: str = "row"
    excerpt: "LogExcerpt | None" = field(default=None, compare=False, repr=False)

    @classmethod
    def from_confusion(
        cls, labels: Sequence[str], confusion: Iterable[ConfusionCount], source: str = ""
    ) -> Self:
        """Cells of the same pair add up."""
        totals: Counter[tuple[int, int]] = Counter()
        for true, predicted, rows in confusion:
            totals[true, predicted] += rows
        if not totals:
            raise DapgcError("there are no labelled rows to evaluate")
        return cls(tuple(labels), tuple((*pair, rows) for pair, rows in sorted(totals.items())), source)

    @property
    def rows(self) -> int:
        return sum(rows for _, _, rows in self.cells)

    @property
    def right(self) -> int:
        return sum(rows for true, predicted, rows in self.cells if true == predicted)

    @property
    def accuracy(self) -> float:
        return self.right / self.rows

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that have rows."""
        return fmean(score.recall for score in self.classes if score.recall is not None)

    @property
    def majority(self) -> ClassScore:
        return max(self.classes, key=lambda score: score.rows)

    @property
    def baseline(self) -> float:
        """The accuracy of always answering the commonest class of these rows."""
        return self.majority.rows / self.rows

    @cached_property
    def classes(self) -> list[ClassScore]:
        actual, answered, right = ([0] * len(self.labels) for _ in range(3))
        for true, predicted, rows in self.cells:
            actual[true] += rows
            answered[predicted] += rows
            right[true] += rows * (true == predicted)
        return [
            ClassScore(label, rows, hits / answers if answers else None, hits / rows if rows else None)
            for label, rows, answers, hits in zip(self.labels, actual, answered, right, strict=True)
        ]

    @property
    def matrix(self) -> list[list[int]]:
        """Rows by true class, then by predicted class."""
        matrix = [[0] * len(self.labels) for _ in self.labels]
        for true, predicted, rows in self.cells:
            matrix[true][predicted] = rows
        return matrix

    @property
    def mistake_rows(self) -> list[tuple[str, str, str]]:
        """The commonest mistakes as a table with its heading."""
        mistakes = sorted((cell for cell in self.cells if cell[0] != cell[1]), key=lambda cell: -cell[2])
        return [("true", "predicted", f"{self.noun}s")] + [
            (cell_name(self.labels[true]), cell_name(self.labels[predicted]), f"{rows:,}")
            for true, predicted, rows in mistakes[:_LINES_IN_EXCERPT]
        ]

    @property
    def has_many_classes(self) -> bool:
        """Whether a full matrix would be too large to read."""
        return len(self.labels) > _MOST_CLASSES_IN_FULL

    @property
    def alarms(self) -> Alarms | None:
        asked = self.operating_point
        return Alarms(asked, self.labels[asked.label], self.cells, self.noun) if asked else None

    def require(self, min_accuracy: float) -> None:
        """Raise DapgcError if the accuracy is lower than this share."""
        if not 0 <= min_accuracy <= 1:
            raise DapgcError(f"the minimum accuracy is a share from 0 to 1, not {min_accuracy}")
        if self.accuracy < min_accuracy:
            raise DapgcError(
                f"the {'fitted ' * self.fitted}accuracy is below the minimum of {min_accuracy}: "
                f"{self.right:,} of {counted(self.rows, self.noun)} right is {self.accuracy:.6g}"
            )

    def as_json(self) -> dict[str, Any]:
        return {
            "fitted": self.fitted,
            "held_out": self.held_out and {"estimate": self.held_out.source, **self.held_out._figures()},
            **self._figures(),
        }

    def _figures(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "accuracy": self.accuracy,
            "balanced_accuracy": self.balanced_accuracy,
            "baseline": self.baseline,
            "log_loss": self.log_loss,
            "auc": self.auc,
            "operating_point": self.alarms and self.alarms.as_json(),
            "labels": list(self.labels),
            "classes": [asdict(score) for score in self.classes],
            "confusion": self.matrix,
        }

    @property
    def rows_text(self) -> str:
        return counted(self.rows, self.noun) + f": {printable(self.source)}" * bool(self.source)

    @property
    def probability_text(self) -> str:
        auc = (
            f"undefined, as the {self.noun}s have one class" if self.auc is None else decimal_share(self.auc)
        )
        return f"AUC {auc}. Log loss {self.log_loss:.3f}."

    @property
    def warning(self) -> str:
        """What to say before the figures for fitted rows."""
        advice = "" if self.held_out else f" Training held no {self.noun}s out, so measure it on others."
        return (
            f"The model was fitted to the {self.noun}s given, "
            f"so their figures overstate how well it does.{advice}"
        )

    def text(self) -> str:
        opening = [self.warning, *self.headline("Fitted accuracy")] if self.fitted else self.headline()
        if self.fitted and self.held_out:
            opening = [*self.held_out.headline("Held-out accuracy"), "", *opening]
        return "\n".join([*opening, "", *self.class_lines(), "", *self._confusion_lines()])

    def headline(self, name: str = "Accuracy") -> list[str]:
        lines = [
            f"{name} {percent(self.accuracy)} on {self.rows_text}.",
            f"Balanced accuracy {percent(self.balanced_accuracy)}. "
            f"Always answering {value_name(self.majority.label)} gets {percent(self.baseline)}.",
        ]
        if self.log_loss is not None:
            lines.append(self.probability_text)
        return lines + (self.alarms.lines() if self.alarms else [])

    def class_lines(self) -> list[str]:
        scores, title = self.classes, "By class:"
        if self.has_many_classes:
            present = (score for score in scores if score.rows)
            scores = sorted(present, key=lambda score: (score.recall, -score.rows))[:_LINES_IN_EXCERPT]
            title = f"The {len(scores)} of {len(self.labels):,} classes with the lowest recall:"
        rows = [(cell_name(s.label), f"{s.rows:,}", percent(s.precision), percent(s.recall)) for s in scores]
        return [title, *aligned([("class", f"{self.noun}s", "precision", "recall"), *rows])]

    def _confusion_lines(self) -> list[str]:
        names = [cell_name(label) for label in self.labels]
        if not self.has_many_classes:
            numbers = [str(number) for number in range(1, len(names) + 1)]
            numbered = [
                f"{number:>2} {shortened(name, 30)}" for number, name in zip(numbers, names, strict=True)
            ]
            for heads, sides in ((names, names), (numbers, numbered)):
                body = [[side, *map(str, row)] for side, row in zip(sides, self.matrix, strict=True)]
                lines = aligned([["", *heads], *body])
                if len(lines[0]) <= _WIDEST_MATRIX:
                    return ["Confusion matrix (true classes down, predicted across):", *lines]
        if self.accuracy == 1:
            return ["No mistakes."]
        return ["Commonest mistakes:", *aligned(self.mistake_rows, "<<")]


def estimate(model: Model, point: Point) -> Evaluation | None:
    """What training measured for this point, if anything."""
    if not point.confusion:
        return None
    found = Evaluation.from_confusion(model.schema.labels, point.confusion, model.training.estimate)
    return replace(found, operating_point=model.training.operating_point, noun=row_noun(model))


def estimated_alarms(model: Model) -> Alarms | None:
    """The operating point, if one was asked for, with whatever training measured."""
    if not (asked := model.training.operating_point):
        return None
    return Alarms(asked, model.schema.labels[asked.label], model.point.confusion, row_noun(model))
