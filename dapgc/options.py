"""The settings of one training run, declared once for the command, the API and the estimator."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple

from dapgc.errors import DapgcError
from dapgc.limits import INT_TYPE_NAMES, LATENCY_UNITS, MAX_COLUMNS, MAX_PROGRAM_LENGTH, MAX_WINDOW

_MOST_PAPER_NODES = 10_000


class Setting(NamedTuple):
    """`allowed` is a range of whole numbers, some words, or the upper limit of a positive number."""

    help: str
    allowed: range | tuple[str, ...] | float
    metavar: str | None
    paper_only: bool

    def fault(self, value: Any) -> str | None:
        if isinstance(self.allowed, tuple):
            return None if value in self.allowed else " or ".join(self.allowed)
        if isinstance(self.allowed, range):
            is_allowed = isinstance(value, numbers.Integral) and int(value) in self.allowed
            return None if is_allowed else f"a whole number from {self.allowed[0]} to {self.allowed[-1]}"
        is_allowed = isinstance(value, numbers.Real) and 0 < float(value) <= self.allowed
        return None if is_allowed else f"above 0 and at most {self.allowed:g}"


def _setting(
    default: Any, allowed: Any, help: str, metavar: str | None = "N", paper_only: bool = False
) -> Any:
    return field(default=default, metadata={Setting: Setting(help, allowed, metavar, paper_only)})


def _up_to(most: int) -> range:
    return range(1, most + 1)


@dataclass(kw_only=True, eq=False, repr=False)
class SearchOptions:
    """The settings that go by the same name in scikit-learn."""

    max_bytes: int | None = _setting(None, _up_to(1_000_000), "Choose the most accurate model of this size.")
    max_instructions: int | None = _setting(None, _up_to(2**31), "A limit on the longest path.")
    max_mean_instructions: int | None = _setting(
        None, _up_to(2**31), "A limit on the training rows' mean path."
    )
    max_columns: int | None = _setting(None, _up_to(MAX_COLUMNS), "Read at most N columns, or channels.")
    chip: str | None = _setting(None, tuple(LATENCY_UNITS), "Measure the C with this chip's compiler.", None)
    max_flash: int | None = _setting(
        None, _up_to(2**26), "With --chip: a limit on linked code and data.", "BYTES"
    )
    max_latency: int | None = _setting(
        None, _up_to(2**31), "With --chip: a limit for every input, in instructions, or cycles on AVR."
    )
    int_type: str = _setting("int32", INT_TYPE_NAMES, "The inputs of the C entry point for integers.", None)
    window: int | None = _setting(None, range(4, MAX_WINDOW + 1), "Rows are samples: classify N at a time.")
    hop: int | None = _setting(
        None, _up_to(MAX_WINDOW), "Samples from one window to the next.  [default: half]"
    )
    time: float | None = _setting(None, 1e9, "A limit on the search.", "SECONDS")
    effort: int = _setting(1, _up_to(1000), "Search about N times as long, for a better model of its size.")
    min_recall: Mapping[Any, float] | None = None
    max_false_alarms: Mapping[Any, float] | None = None
    class_weight: Literal["balanced"] | Mapping[Any, float] | None = None
    method: Literal["default", "paper"] = _setting(
        "default", ("default", "paper"), "'paper' is the published search.", None
    )
    length: int = _setting(30, _up_to(MAX_PROGRAM_LENGTH), "Instructions in a program.", paper_only=True)
    iterations: int = _setting(25, _up_to(_MOST_PAPER_NODES), "Rounds of crossover.", paper_only=True)
    steps: int = _setting(50_000, range(2**62), "Mutations in a walk.", paper_only=True)
    mutation: Literal["one", "every"] = _setting(
        "one", ("one", "every"), "How many instructions a mutation may change.", None, paper_only=True
    )
    pool: int = _setting(5, _up_to(_MOST_PAPER_NODES), "New nodes in a round.", paper_only=True)
    pair_share: float = _setting(
        0.3, 1.0, "The share of pairs drawn for a crossover.", "SHARE", paper_only=True
    )


@dataclass(kw_only=True)
class TrainOptions(SearchOptions):
    seed: int = _setting(0, range(2**63), "The same data, options and seed give the same model.")
    threads: int | None = _setting(None, _up_to(1024), "Every core by default. Never changes the model.")

    def check(self) -> None:
        for name, setting in SETTINGS.items():
            value = getattr(self, name)
            if value is not getattr(TrainOptions, name) and (fault := setting.fault(value)):
                raise DapgcError(f"{name} must be {fault}, not {value!r}")
        if self.chip is None and (self.max_flash or self.max_latency):
            raise DapgcError(f"{'max_flash' if self.max_flash else 'max_latency'} needs a chip")
        if self.hop and self.window is None:
            raise DapgcError("hop needs a window")
        if self.iterations * self.pool > _MOST_PAPER_NODES:
            raise DapgcError(f"iterations times pool is past the limit of {_MOST_PAPER_NODES} nodes")


SETTINGS: dict[str, Setting] = {
    each.name: each.metadata[Setting] for each in fields(TrainOptions) if each.metadata
}


@dataclass(frozen=True)
class Progress:
    """`done` runs from 0 to 1. `score` and `bytes` describe the best graph so far, if there is one.

    `seconds_left` is given where the search can foretell it.
    """

    stage: str
    done: float
    score: float | None = None
    bytes: int | None = None
    seconds_left: float | None = None
