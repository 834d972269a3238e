"""Rows for each edge and bid: first reached, then at its threshold or tie, then where faults would hide."""

import numpy as np
from numpy.typing import NDArray

from dapgc.model.ops import LINEAR_OPS
from dapgc.verify.decisions import Decisions, gaps_of
from dapgc.verify.inputs.bid_codes import extreme_codes
from dapgc.verify.inputs.climbing import FAR, WitnessSearch
from dapgc.verify.inputs.levels import Levels
from dapgc.verify.inputs.margin_bands import bands_by_edge
from dapgc.verify.inputs.mutants import Mutants

_RANDOM_GENERATIONS = 4
# Generations without a new edge before giving up. Edges that no training row took may be impossible.
_PATIENCE_TRAINED = 3000
_PATIENCE_UNTRAINED = 12
# A bid's climbers start where relaxation left off, so they have less to do.
_PATIENCE_TRAINED_BIDS = 400
_PATIENCE_UNTRAINED_BIDS = 40
_CLEARANCES = (16, 4, 4, 1, 1, 0.5)
_EXPOSING_GENERATIONS = 6
_SPREADING_ROUNDS = 8


def find_witnesses(decisions: Decisions, levels: Levels) -> dict[int, NDArray[np.int16]]:
    """For each edge reached, a few rows of levels that take it. The first has the least gap."""
    if not len(levels.counts):
        return {}
    search = WitnessSearch(decisions, levels, np.random.default_rng(0))
    for _ in range(_RANDOM_GENERATIONS):
        search.evaluate(search.random.rows(search.lanes), np.arange(len(decisions)))
    trained, of_bids = decisions.trained, decisions.is_bid.repeat(2)
    search.reach(trained & ~of_bids, _PATIENCE_TRAINED)
    search.reach(~trained & ~of_bids, _PATIENCE_UNTRAINED)
    for clearance in _CLEARANCES:
        for vertex in decisions.matrices:
            search.relax(vertex, clearance)
    search.reach(trained & of_bids, _PATIENCE_TRAINED_BIDS)
    search.reach(~trained & of_bids, _PATIENCE_UNTRAINED_BIDS)
    search.tighten()
    _expose_operators(search)
    for vertex in decisions.matrices:
        _add_extremes(search, vertex)
    _spread_margins(search)
    return {
        int(edge): np.array([search.nearest[edge], *search.samples[edge]])
        for edge in np.flatnonzero(search.gap < FAR)
    }


def _add_extremes(search: WitnessSearch, vertex: int) -> None:
    """Add samples with a team's highest and lowest bids, as far as its path allows."""
    matrix, edges = search.decisions.matrices[vertex], 2 * search.decisions.starts[vertex] + np.arange(2)
    wanted = extreme_codes(matrix, search.levels.tops(matrix.features))
    rows = np.repeat(search.nearest[edges[search.gap[edges].argmin()], :, None], len(wanted), axis=1)
    search.levels.approach(rows, dict(zip(matrix.features, wanted.T, strict=True)))
    costs = search.evaluate(rows, search.decisions.ancestors(edges))
    for edge in edges:
        search.samples[edge] += list(rows.T[costs[edge] == 0])


def _expose_operators(search: WitnessSearch) -> None:
    """Add samples on which each operator of a nonlinear program matters."""
    mutants = {
        index: Mutants(node)
        for index, node in enumerate(search.decisions.graph.nodes)
        if any(step.op not in LINEAR_OPS for step in node.program)
    }
    edges = np.array([edge for edge in np.flatnonzero(search.gap < FAR) if edge // 2 in mutants])
    for _ in range(_EXPOSING_GENERATIONS if len(edges) else 0):
        chosen = search.rng.permutation(edges)[: search.lanes // 8]
        parents = [search.samples[edge][search.rng.integers(len(search.samples[edge]))] for edge in chosen]
        pools = [search.variables[edge // 2] for edge in chosen]
        children = search.random.children(
            np.array(parents).T, pools, min(128, 2 * search.lanes // len(chosen))
        )
        rows, nodes = (
            np.hstack([children, search.random.rows(search.lanes // 4)]),
            search.decisions.ancestors(chosen),
        )
        costs, codes = search.evaluate(rows, nodes), search.codes(rows, nodes)
        for node in np.unique(chosen // 2).tolist():
            taken = costs[2 * node : 2 * node + 2] == 0
            visitors = search.rng.permutation(np.flatnonzero(taken.any(axis=0)))[:512]
            for row in mutants[node].expose(codes, visitors):
                search.samples[2 * node + int(taken[1, row])].append(rows[:, row].copy())


def _spread_margins(search: WitnessSearch) -> None:
    """Add samples with small, middling and saturated margins on each graded edge."""
    bands = {e: each for e, each in bands_by_edge(search.decisions.graph).items() if search.gap[e] < FAR}

    def offer(rows: NDArray[np.int16], edges: NDArray[np.intp]) -> list[int]:
        """The edges that gained by the rows and still lack a band."""
        chosen = search.decisions.ancestors(edges)
        costs, gaps = search.evaluate(rows, chosen), gaps_of(search.margins(rows, chosen))
        gained = []
        for edge, place in zip(edges.tolist(), np.searchsorted(chosen, edges // 2), strict=True):
            takers = np.flatnonzero(costs[edge] == 0)
            if bands[edge].offer(rows, takers, gaps[place, takers]) and not bands[edge].is_full:
                gained.append(edge)
        return gained

    if not bands:
        return
    # Rows that are kept anyway fill what they can.
    kept, everyone = search.nearest[search.gap < FAR].T, np.array(list(bands))
    for rows in *np.array_split(kept, 1 + kept.shape[1] // search.lanes, 1), search.random.rows(search.lanes):
        offer(rows, everyone)
    wanting = [edge for edge in bands if not bands[edge].is_full]
    for _ in range(_SPREADING_ROUNDS):
        turns = np.array_split(wanting, 1 + len(wanting) // (search.lanes // 16)) if wanting else []
        wanting = []
        for edges in turns:
            parents = np.array([row for e in edges for row in (search.nearest[e], bands[e].farthest)]).T
            pools = [search.variables[edge // 2] for edge in edges.repeat(2)]
            wanting += offer(search.random.children(parents, pools, search.lanes // len(edges)), edges)
    for edge, each in bands.items():
        search.samples[edge] += each.rows.values()
