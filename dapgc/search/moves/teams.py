"""Putting a team where a graph has had nodes, or a class."""

import numpy as np
from msgspec.structs import replace

from dapgc.search.fit.team_fitting import TeamRows, discriminant_team, refit_team, team_loss
from dapgc.search.loss.node_losses import row_losses
from dapgc.search.moves.class_tree import class_tree
from dapgc.search.moves.wiring import is_within, path_lengths
from dapgc.search.problem import MoveContext
from dapgc.search.soft_graph import SoftGraph, tidy


def linear_model(start: SoftGraph, context: MoveContext, rng: np.random.Generator) -> SoftGraph:
    """One team of all the classes, or for two classes one node. `start` is a constant."""
    if start.classes < context.tuning.fewest_bids:
        return class_tree(start, context, rng) if start.classes == 2 else start
    site = TeamRows.of(context.route(start, all_flows=True), [0], start.root, context)
    graph = tidy(start.classes, start.classes, [], [discriminant_team(site, context, 0)])
    return graph if is_within(graph, context.max_instructions) else start


def grow_team(graph: SoftGraph, context: MoveContext, rng: np.random.Generator) -> SoftGraph:
    """Fit a team for one edge that many failing rows take. It stays if it pays, less what it replaces."""
    routing, tuning, targets = context.route(graph, all_flows=True), context.tuning, graph.edge_targets
    failing = (1 - routing.success) * context.rows.weights
    busy = np.argsort(-routing.traffic[1:] / rng.exponential(size=len(targets) - 1))[: tuning.team_sites] + 1
    edge = max(
        busy.tolist(),
        key=lambda edge: routing.flow([edge]) @ failing / routing.traffic[edge].clip(1e-9) ** 0.5,
    )
    site, spent = TeamRows.of(routing, [edge], targets[edge], context), int(path_lengths(graph)[0][edge])
    if not len(site.rows) or len(team := discriminant_team(site, context, spent)) < tuning.fewest_bids:
        return graph
    weights, doubts = context.rows.weights[site.rows], context.rows.doubts[site.rows]
    loss = float(row_losses(routing.success[site.rows], weights, doubts, context.convexity).sum())
    for _ in range(tuning.new_team_refits):
        team = refit_team(team, site, context, spent, rng)
    # The new team is the last of the leaves, so each node's number goes up by one.
    targets = [target + (target >= graph.leaves) for target in targets]
    targets[edge] = graph.leaves
    nodes = [
        replace(node, below=targets[2 * at + 1], above=targets[2 * at + 2])
        for at, node in enumerate(graph.nodes)
    ]
    grown = tidy(graph.classes, targets[0], nodes, [*graph.teams, team])
    before, after = (sum(map(context.costs.of, each.programs)) for each in (graph, grown))
    own_steps = sum(len(bid.steps) + tuning.steps_per_vertex for bid in team)
    after += site.step_price(context) * (
        own_steps - routing.onward_steps(tuning.steps_per_vertex)[graph.edge_targets[edge]]
    )
    pays = (
        team_loss(team, site, context) + after + tuning.team_margin * sum(map(context.costs.of, team))
        < loss + before
    )
    return (
        grown
        if pays and len(team) >= tuning.fewest_bids and is_within(grown, context.max_instructions)
        else graph
    )
