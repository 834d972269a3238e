"""A stream's model in two parts: a table of the measures that its graph reads, and a plain model of those."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from dapgc.lowering.layout import size_in_bytes
from dapgc.lowering.plan import Plan, lower
from dapgc.model import Model
from dapgc.model.features import Feature
from dapgc.model.graph import Graph
from dapgc.model.measures import measure_bytes, parameters
from dapgc.model.stream import Stream

# No routine's result lies further from 0, so the plain model takes 16 bits, and nothing is ever missing.
MAX_RESULT = 2**15 - 1
KIND_BITS = 4


class StreamPlan(NamedTuple):
    """What a back end prints for a stream: the measures in use, and the plan of the model that reads them."""

    model: Model
    stream: Stream
    inner: Plan

    @property
    def kinds(self) -> list[str]:
        """Those in use, by their numbers in the records. Those that need a mean come last."""
        kinds = {measure.kind for measure in self.stream.measures}
        return sorted(kinds, key=lambda kind: ("centre" in parameters(kind), kind))

    @property
    def records(self) -> list[tuple[int, int, int]]:
        """Three bytes for each measure: its scale above its kind, its channel and its number."""
        kinds = self.kinds
        return [
            (m.scale << KIND_BITS | kinds.index(m.kind), m.channel, m.number) for m in self.stream.measures
        ]


def _on_results(
    graph: Graph, features: Sequence[Feature], stream: Stream
) -> tuple[list[int], tuple[Feature, ...]]:
    """The slots that the graph reads, and features that read their routines' results, numbered from 0.

    A measure's offset only makes it readable, so it moves into its feature's range and costs nothing.
    """
    used = graph.used_features
    ranks = {slot: rank for rank, slot in enumerate(sorted({features[index].slot for index in used}))}
    moved = {}
    for index in used:
        feature, scaling = features[index], features[index].scaling
        assert scaling
        offset, _ = stream.unit(stream.measures[feature.slot])
        moved[index] = replace(
            feature, slot=ranks[feature.slot], low=scaling.low - offset, high=scaling.high - offset
        )
    # The others keep their places, and are never read.
    return list(ranks), tuple(
        moved.get(index, moved[used[0]]) for index in range(used[-1] + 1 if used else 0)
    )


def split_stream(model: Model) -> tuple[Stream, Model]:
    """The stream with only the measures in use, and the model that takes their routines' results in order.

    A graph that reads nothing gets one slot all the same, as every model has.
    """
    assert model.stream
    slots, features = _on_results(model.graph, model.features, model.stream)
    inputs = tuple(replace(model.schema.slots[slot], exponent=0) for slot in slots or [0])
    schema = replace(model.schema, slots=inputs)
    plain = replace(model, schema=schema, features=features, front=(model.point,), chosen=0, stream=None)
    return model.stream.with_only(slots), plain


def lower_stream(model: Model) -> StreamPlan:
    stream, plain = split_stream(model)
    return StreamPlan(model, stream, lower(plain))


def whole_size(graph: Graph, features: Sequence[Feature], stream: Stream | None) -> int:
    """The bytes of the compact table and, for a stream, of its measures and channels."""
    if stream is None:
        return size_in_bytes(graph, features)
    slots, moved = _on_results(graph, features, stream)
    return size_in_bytes(graph, moved) + measure_bytes(stream.measures[slot] for slot in slots)


def size_of(model: Model) -> int:
    return whole_size(model.graph, model.features, model.stream)
