"""Rows made from the model alone: one for each edge and threshold, each scaling step, and each odd value."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from dapgc.encoding import encode, to_integers
from dapgc.model import Model
from dapgc.model.arrays import FEATURE_ARRAYS
from dapgc.model.features import Feature
from dapgc.model.schema import MISSING
from dapgc.verify.inputs.levels import Levels
from dapgc.verify.inputs.probes import as_float32, joint_values, odd_values, scaling_of
from dapgc.verify.inputs.witnesses import find_witnesses
from dapgc.verify.visits import edges_taken, walk

_BATCH_CELLS = 2**22
_KNOWN_ANSWER_CELLS = 512


def batch_rows(model: Model) -> int:
    """How many rows to hold at once, with their traces and probabilities."""
    depths = [1] * len(model.graph.nodes)
    for index, node in enumerate(model.graph.nodes):
        for successor in node.successors:
            if isinstance(successor, int):
                depths[successor] = max(depths[successor], depths[index] + 1)
    return max(1, _BATCH_CELLS // max(len(model.schema.slots), len(model.schema.labels), 64, *depths))


def generated_rows(model: Model) -> Iterator[NDArray[np.float64]]:
    """Batches of (rows, slots) raw values. The first rows take every edge that could be reached."""
    size = batch_rows(model)
    waiting: list[NDArray] = []
    for block in _blocks(model):
        for piece in np.split(block, range(size, len(block), size)):
            if sum(map(len, waiting)) + len(piece) > size:
                yield _widen(model, np.concatenate(waiting))
                waiting = []
            waiting.append(piece)
    yield _widen(model, np.concatenate(waiting))


def known_answers(model: Model) -> list[tuple[list[float], int]]:
    """A few raw rows with their classes, for a self-test that must fit beside the model in flash.

    Rows that lie at a threshold are chosen greedily, each for the most edges that no earlier one takes.
    """
    levels = Levels(model)
    nearest = [levels.raw(rows[:1])[0] for rows in find_witnesses(model.graph, levels).values()]
    rows = as_float32(_widen(model, np.array(nearest) if nearest else np.empty((1, 0))))
    routed = walk(model.graph, encode(model.schema, model.features, rows))
    owners, edges = routed.visits[:, 0], edges_taken(model.graph, routed.visits)
    untaken = np.ones(2 * len(model.graph.nodes))
    chosen: list[int] = []
    for _ in range(max(4, _KNOWN_ANSWER_CELLS // max(1, len(model.used_slots)))):
        if chosen and not untaken[edges].any():
            break
        chosen.append(int(np.bincount(owners, untaken[edges], len(rows)).argmax()))
        untaken[edges[owners == chosen[-1]]] = 0
    return [(rows[row].tolist(), int(routed.classes[row])) for row in chosen]


def _widen(model: Model, values: NDArray) -> NDArray[np.float64]:
    rows = np.full((len(values), len(model.schema.slots)), np.nan)
    rows[:, model.used_slots] = values
    return rows


def _blocks(model: Model) -> Iterator[NDArray]:
    """Rows over the used slots only."""
    levels = Levels(model)
    witnesses = {edge: levels.raw(rows) for edge, rows in find_witnesses(model.graph, levels).items()}
    yield from (rows[:1] for rows in witnesses.values())
    yield from (np.unique(rows[1:], axis=0) for rows in witnesses.values())
    yield np.repeat([[np.nan], [np.inf], [-np.inf], [0.0], [-0.0]], len(levels.place), axis=1)

    # A value is tested only if a node on the row's path reads it, so it is put in a row that reaches one.
    readers: dict[int, int] = {}
    for node in sorted({edge // 2 for edge in witnesses}):
        for step in model.graph.nodes[node].program:
            readers.setdefault(step.feature, node)

    def reaching(node: int) -> NDArray:
        return np.concatenate([witnesses[edge] for edge in (2 * node, 2 * node + 1) if edge in witnesses])

    probes = _probes(levels, [index for index in readers if len(model.features[index].slots) == 1])
    first_reader: dict[int, int] = {}
    # Slots that no earlier node reads cannot divert the row, so they are varied together.
    groups: dict[tuple[int, int], dict[int, list[NDArray]]] = defaultdict(lambda: defaultdict(list))
    for index, node in readers.items():
        feature = model.features[index]
        alone = min([first_reader.setdefault(slot, node) for slot in feature.slots]) < node
        if index in probes:
            groups[node, feature.slot if alone else -1][feature.slot].append(probes[index])
        else:
            base, usual = _usual_row(levels, feature, reaching(node))
            values = np.concatenate(list(joint_values(model, feature, usual)))
            yield from _varied(levels, base, dict(zip(feature.slots, values.T, strict=True)))
    for (node, _), group in groups.items():
        # Each slot starts at another value, or every row would hold the same oddity throughout.
        columns = {
            slot: np.roll(np.concatenate(values), levels.place[slot]) for slot, values in group.items()
        }
        yield from _varied(levels, reaching(node), columns)


def _varied(levels: Levels, bases: NDArray, columns: dict[int, NDArray]) -> Iterator[NDArray]:
    """The bases with these values by slot. A broken link may divert a row, so links are then kept too."""
    before = np.resize(bases, (max(map(len, columns.values())), bases.shape[1]))
    rows = before.astype(np.float64)
    for slot, values in columns.items():
        rows[:, levels.place[slot]] = np.resize(values, len(rows))
    yield rows
    yield from levels.keeping_links(before, rows, columns)


def _usual_row(levels: Levels, feature: Feature, rows: NDArray) -> tuple[NDArray, dict[int, int]]:
    """The row from which the steps are the least move, with the smallest inputs, and its integers by slot."""
    slots = levels.model.schema.slots
    inputs = np.array([to_integers(slots[slot], rows[:, levels.place[slot]]) for slot in feature.slots])
    quantities = feature.quantity(FEATURE_ARRAYS, *inputs).astype(np.int64)
    steps = feature.steps or [0]
    distances = abs(quantities - quantities.clip(steps[0] - 1, steps[-1]))
    best = np.lexsort([abs(inputs.astype(np.int64)).max(axis=0), distances])[0]
    usual = np.where(inputs[:, best] == MISSING, 0, inputs[:, best]).tolist()
    return rows[best : best + 1], dict(zip(feature.slots, usual, strict=True))


def _probes(levels: Levels, features: list[int]) -> dict[int, NDArray[np.float64]]:
    """Every feature gets the odd values. Features that share a scaling share out its steps."""
    sharing = defaultdict(list)
    for feature in features:
        sharing[scaling_of(levels.model, feature)].append(feature)
    probes = {}
    for scaling, members in sharing.items():
        odd, steps = odd_values(*scaling), levels.step_values(*scaling)
        for turn, feature in enumerate(members):
            probes[feature] = np.concatenate([odd, steps if len(steps) < 32 else steps[turn :: len(members)]])
    return probes
