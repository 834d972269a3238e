"""A trained model: its inputs, its graphs along the size/accuracy front, and how well they did."""

import hashlib

import msgspec
from msgspec import Struct

from dapgc.errors import DapgcError
from dapgc.model.features import Feature
from dapgc.model.graph import Graph
from dapgc.model.schema import Schema


class Point(Struct, frozen=True, forbid_unknown_fields=True):
    """One graph on the size/accuracy front.

    `score`, from 0 to 1, is what the choice among points went by. `confusion` holds
    (true class, predicted class, rows) for the rows behind the estimate, and is empty if there were none.
    `rows_digest` recognises the training rows from the columns that the graph reads, and holds none of them.
    """

    graph: Graph
    score: float = 0.0
    confusion: tuple[tuple[int, int, int], ...] = ()
    rows_digest: str = ""


class Round(Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    """One step of the learning curve. `held_out` is None where the method holds no rows out."""

    bytes: int
    fitted: float
    held_out: float | None


class OperatingPoint(Struct, frozen=True, forbid_unknown_fields=True):
    """What was asked of the alarms for class `label`. One of the two shares is given."""

    label: int
    min_recall: float | None = None
    max_false_alarms: float | None = None


class Training(Struct, frozen=True, forbid_unknown_fields=True):
    """How a model came about. `estimate` says in words which rows the confusion counts come from."""

    method: str = "default"
    seed: int = 0
    rows: int = 0
    estimate: str = ""
    curve: tuple[Round, ...] = ()
    ran_out_of_time: bool = False
    operating_point: OperatingPoint | None = None


class Model(Struct, frozen=True, forbid_unknown_fields=True):
    """`front` runs from the smallest graph to the largest, and `chosen` indexes the one in use."""

    schema: Schema
    features: tuple[Feature, ...]
    front: tuple[Point, ...]
    chosen: int = 0
    training: Training = Training()

    @property
    def point(self) -> Point:
        return self.front[self.chosen]

    @property
    def graph(self) -> Graph:
        return self.point.graph

    @property
    def used_slots(self) -> list[int]:
        return sorted({slot for index in self.graph.used_features for slot in self.features[index].slots})

    @property
    def hash(self) -> str:
        """Changes whenever an answer could."""
        return _digest((self.schema, self.features, self.graph))

    @property
    def interface_hash(self) -> str:
        """Changes whenever a caller's slots, units, category codes or class indices do."""
        return _digest((self.schema.slots, self.schema.labels))

    def at_point(self, index: int) -> "Model":
        """The same model using another point of its front."""
        if not 0 <= index < len(self.front):
            raise DapgcError(f"the front has points 0 to {len(self.front) - 1}, not {index}")
        return msgspec.structs.replace(self, chosen=index)


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:16]
