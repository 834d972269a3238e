"""Refitting the nodes and teams of a graph."""

import numpy as np
from msgspec.structs import replace

from dapgc.search.fit.newton import NodeFit, improve
from dapgc.search.fit.team_fitting import TeamRows, refit_team
from dapgc.search.moves.wiring import Wiring, is_within, path_lengths
from dapgc.search.problem import MoveContext
from dapgc.search.soft_graph import SoftGraph, SoftTeam, tidy


def refit(graph: SoftGraph, context: MoveContext, rng: np.random.Generator) -> SoftGraph:
    """A Newton step for every program. A batch of nodes moves together, and then rows are routed afresh."""
    if graph.teams and context.tuning.refit_batches:
        graph = _refit_teams(graph, context, rng)
    depths = [0] * graph.vertices
    for vertex, node in enumerate(graph.nodes, graph.leaves):
        for successor in (node.below, node.above):
            depths[successor] = max(depths[successor], depths[vertex] + 1)
    # By depth, since a node and its successor would both mend the same rows.
    batches, order = context.tuning.refit_batches, rng.permutation(len(graph.nodes)).tolist()
    for batch in rng.permutation(batches).tolist():
        if positions := [
            position for position in order if depths[graph.leaves + position] % batches == batch
        ]:
            graph = _refit_together(graph, positions, context, rng)
    return graph


def _refit_together(
    graph: SoftGraph, positions: list[int], context: MoveContext, rng: np.random.Generator
) -> SoftGraph:
    routing, nodes = context.route(graph), [graph.nodes[position] for position in positions]
    sites = [
        (2 * at + 1, 2 * at + 2, node.below, node.above) for at, node in zip(positions, nodes, strict=True)
    ]
    most, seeds = [context.most_steps(0)] * len(nodes), rng.integers(2**32, size=len(nodes)).tolist()
    if context.max_instructions:
        before, onward = path_lengths(graph)
        elsewhere = (
            before[2 * at + 1] + onward[graph.leaves + at] - 2 * graph.nodes[at].instructions
            for at in positions
        )
        most = list(map(context.most_steps, elsewhere))

    def job(some: slice) -> list[NodeFit]:
        return improve(nodes[some], context.losses(routing, sites[some]), context, most[some], seeds[some])

    wiring = Wiring(graph, context.max_instructions)
    for position, fit in zip(positions, context.by_node(job, len(nodes)), strict=True):
        wiring.exchange(position, fit.node)
    return replace(graph, nodes=tuple(wiring.nodes))


def _refit_teams(graph: SoftGraph, context: MoveContext, rng: np.random.Generator) -> SoftGraph:
    routing, targets, before = context.route(graph), graph.edge_targets, path_lengths(graph)[0]

    def job(vertex: int, own_rng: np.random.Generator) -> SoftTeam:
        edges = [edge for edge, target in enumerate(targets) if target == vertex]
        rows = TeamRows.of(routing, edges, vertex, context)
        return refit_team(
            graph.teams[vertex - graph.classes], rows, context, int(before[edges].max()), own_rng
        )

    teams = context.control.map(job, range(graph.classes, graph.leaves), rng.spawn(len(graph.teams)))
    refitted = tidy(graph.classes, graph.root, graph.nodes, teams)
    return refitted if is_within(refitted, context.max_instructions) else graph
