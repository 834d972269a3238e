"""The settings of one training run, and what it reports while it runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class TrainOptions:
    """`threads=None` uses every core. The settings from `length` on belong to the paper's method."""

    method: Literal["default", "paper"] = "default"
    seed: int = 0
    threads: int | None = None
    max_bytes: int | None = None
    max_instructions: int | None = None
    time: float | None = None
    class_weight: Literal["balanced"] | Mapping[str, float] | None = None
    length: int = 30
    iterations: int = 25
    steps: int = 50_000
    mutation: Literal["one", "every"] = "one"
    pool: int = 5
    pair_share: float = 0.3


@dataclass(frozen=True)
class Progress:
    """`done` runs from 0 to 1. `score` and `bytes` describe the best graph so far, if there is one."""

    stage: str
    done: float
    score: float | None = None
    bytes: int | None = None
