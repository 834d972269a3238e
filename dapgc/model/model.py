"""A trained model: its inputs, its graphs along the size/accuracy front, and how well they did."""

import hashlib
import math

import msgspec
from msgspec import Struct

from dapgc.errors import DapgcError
from dapgc.model.features import Feature
from dapgc.model.graph import Graph
from dapgc.model.measures import window_instructions
from dapgc.model.schema import Schema
from dapgc.model.stream import Stream


class Build(Struct, frozen=True, forbid_unknown_fields=True):
    """A form of a graph's C, and what its integer entry point cost on a chip at `-Os`.

    `coded` vertices are code in the mixed form. `latency` holds for every input, and is None if not proved.
    """

    optimize: str
    coded: int = 0
    flash: int = 0
    latency: int | None = None

    def costs(self, unit: str) -> str:
        latency = (
            f"an unknown number of {unit}" if self.latency is None else f"at most {self.latency:,} {unit}"
        )
        return f"{self.flash:,} bytes of flash and {latency}"


class Deployment(Struct, frozen=True, forbid_unknown_fields=True):
    """Where the C is meant to run, and the limits that the model was trained to keep."""

    chip: str | None = None
    int_type: str = "int32"
    max_bytes: int | None = None
    max_flash: int | None = None
    max_latency: int | None = None

    def excess(self, build: Build) -> float:
        """The greatest of its costs over their limits. It fits if that is at most 1."""
        costs = (build.flash, self.max_flash), (build.latency or math.inf, self.max_latency)
        return max((cost / limit for cost, limit in costs if limit), default=0)


class Point(Struct, frozen=True, forbid_unknown_fields=True):
    """One graph on the size/accuracy front.

    `score`, from 0 to 1, is what the choice among points went by. `confusion` holds
    (true class, predicted class, rows) for the rows behind the estimate, and is empty if there were none.
    `rows_digest` recognises the training rows from the columns that the graph reads, and holds none of them.
    There is a `build` if the model has a chip.
    """

    graph: Graph
    score: float = 0.0
    confusion: tuple[tuple[int, int, int], ...] = ()
    rows_digest: str = ""
    build: Build | None = None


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
    """`front` runs from the smallest graph to the largest, and `chosen` indexes the one in use.

    With a `stream`, callers give samples, and the slots of `schema` are the measures of a window of those.
    """

    schema: Schema
    features: tuple[Feature, ...]
    front: tuple[Point, ...]
    chosen: int = 0
    training: Training = Training()
    deployment: Deployment = Deployment()
    stream: Stream | None = None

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
    def input_schema(self) -> Schema:
        """That of what a caller gives: rows, or the samples of a stream."""
        return msgspec.structs.replace(self.schema, slots=self.stream.slots) if self.stream else self.schema

    @property
    def used_inputs(self) -> list[int]:
        """The slots of `input_schema` that are read."""
        used = self.used_slots
        return [channel.slot for channel in self.stream.with_only(used).channels] if self.stream else used

    @property
    def window_instructions(self) -> int:
        """An estimate of what a stream's samples and measures take, before the graph runs."""
        if self.stream is None:
            return 0
        measures = (self.stream.measures[slot] for slot in self.used_slots)
        return window_instructions(measures, self.stream.window, self.stream.hop)

    @property
    def hash(self) -> str:
        """Changes whenever an answer could."""
        return _digest((self.schema, self.features, self.graph, *filter(None, [self.stream])))

    @property
    def interface_hash(self) -> str:
        """Changes whenever a caller's slots, units, category codes or class indices do."""
        timing = (self.stream.window, self.stream.hop) if self.stream else ()
        return _digest((self.input_schema.slots, self.schema.labels, *timing))

    def at_point(self, index: int) -> "Model":
        """The same model using another point of its front."""
        if not 0 <= index < len(self.front):
            raise DapgcError(f"the front has points 0 to {len(self.front) - 1}, not {index}")
        return msgspec.structs.replace(self, chosen=index)


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:16]
