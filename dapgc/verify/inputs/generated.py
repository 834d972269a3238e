"""Rows made from the model alone: for each edge, threshold, bid and tie, scaling step and odd value."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from dapgc.encoding import encode, to_integers
from dapgc.encoding.codes import to_codes
from dapgc.lowering.measure_table import MAX_RESULT, split_stream
from dapgc.model import Model
from dapgc.model.arrays import FEATURE_ARRAYS
from dapgc.model.features import Feature
from dapgc.model.schema import MISSING
from dapgc.verify.decisions import Decisions
from dapgc.verify.inputs.levels import Levels
from dapgc.verify.inputs.probes import as_float32, joint_values, odd_values, scaling_of
from dapgc.verify.inputs.witnesses import find_witnesses
from dapgc.verify.visits import walk

_BATCH_CELLS = 2**22
# Few rows take the longest path of nodes, but every row at a team has every bid.
_BID_CELLS = 4
_KNOWN_ANSWER_CELLS = 512


def batch_rows(model: Model) -> int:
    """How many rows to hold at once, with their traces and probabilities."""
    visits = [1] * len(model.graph.nodes) + [_BID_CELLS * len(team.bids) for team in model.graph.teams]
    depths = visits.copy()
    for index, node in enumerate(model.graph.nodes):
        for successor in node.successors:
            if isinstance(successor, int):
                depths[successor] = max(depths[successor], depths[index] + visits[successor])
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

    Rows that lie at a threshold or a tie are chosen greedily, each for the most edges that no earlier one
    takes. For a stream they are rows of its routines' results.
    """
    is_stream = model.stream is not None
    model = split_stream(model)[1] if is_stream else model
    levels, decisions = Levels(model), Decisions(model.graph)
    nearest = [rows[0] for rows in find_witnesses(decisions, levels).values()]
    rows = as_float32(_widen(model, levels.raw(np.array(nearest)) if nearest else np.empty((1, 0))))
    rows = as_results(rows) if is_stream else rows
    routed = walk(model.graph, encode(model.schema, model.features, rows))
    owners, (edges, _) = routed.visits[:, 0], decisions.taken(routed.visits)
    untaken = np.ones(2 * len(decisions))
    chosen: list[int] = []
    for _ in range(max(4, _KNOWN_ANSWER_CELLS // max(1, len(model.used_slots)))):
        if chosen and not untaken[edges].any():
            break
        chosen.append(int(np.bincount(owners, untaken[edges], len(rows)).argmax()))
        untaken[edges[owners == chosen[-1]]] = 0
    return [(rows[row].tolist(), int(routed.classes[row])) for row in chosen]


def as_results(rows: NDArray) -> NDArray:
    """The nearest that a stream's graph can be given: whole numbers of 16 bits, with none missing."""
    return np.trunc(np.nan_to_num(rows, nan=-MAX_RESULT).clip(-MAX_RESULT, MAX_RESULT))


def _widen(model: Model, values: NDArray) -> NDArray[np.float64]:
    rows = np.full((len(values), len(model.schema.slots)), np.nan)
    rows[:, model.used_slots] = values
    return rows


def _blocks(model: Model) -> Iterator[NDArray]:
    """Rows over the used slots only."""
    levels, decisions = Levels(model), Decisions(model.graph)
    witnesses = find_witnesses(decisions, levels)
    if witnesses:
        in_order = [rows[:1] for rows in witnesses.values()] + list(witnesses.values())
        yield levels.raw(np.array(list({row.tobytes(): row for row in np.concatenate(in_order)}.values())))
    yield np.repeat([[np.nan], [np.inf], [-np.inf], [0.0], [-0.0]], len(levels.place), axis=1)

    arrivals = defaultdict(list)
    for edge, rows in witnesses.items():
        arrivals[int(decisions.vertex[edge // 2])].append(rows)
    yield from _probed(decisions, levels, {vertex: np.concatenate(each) for vertex, each in arrivals.items()})


def _probed(decisions: Decisions, levels: Levels, arrivals: dict[int, NDArray]) -> Iterator[NDArray]:
    """A value is tested only where it is read, so it is put in a row that arrives at such a vertex."""
    model = levels.model
    readers: dict[int, int] = {}
    for vertex in arrivals:
        for index in sorted(decisions.features[vertex]):
            readers.setdefault(index, vertex)
    probes = _probes(levels, [index for index in readers if len(model.features[index].slots) == 1])
    first_node: dict[int, int] = {}
    # Slots that no earlier node reads cannot divert the row, so they are varied together.
    groups: dict[tuple[int, int], dict[int, list[NDArray]]] = defaultdict(lambda: defaultdict(list))
    for vertex, rows in arrivals.items():
        is_team = vertex in decisions.matrices
        for index in sorted(decisions.features[vertex]):
            feature = model.features[index]
            if not is_team:
                first_node.update({slot: vertex for slot in feature.slots if slot not in first_node})
            group = vertex, feature.slot if first_node.get(feature.slot, vertex) < vertex else -1
            if readers[index] == vertex and index in probes:
                groups[group][feature.slot].append(probes[index])
            elif readers[index] == vertex:
                base, usual = _usual_row(levels, feature, levels.raw(rows))
                values = np.concatenate(list(joint_values(model, feature, usual)))
                yield from _varied(levels, base, dict(zip(feature.slots, values.T, strict=True)))
            elif is_team and index in probes:
                # A team may read a hundred categories, and a weight shows only where its code is not 0.
                integers = to_integers(model.schema.slots[feature.slot], as_float32(probes[index]))
                groups[group][feature.slot].append(probes[index][[to_codes(feature, integers).argmax()]])
    for (vertex, _), by_slot in groups.items():
        # Each slot starts at another value, or every row would hold the same oddity throughout.
        columns = {slot: np.roll(np.concatenate(each), levels.place[slot]) for slot, each in by_slot.items()}
        yield from _varied(levels, levels.raw(arrivals[vertex]), columns)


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
