"""Finding rows that take each edge of a graph, from the model alone.

A row's cost for an edge is the least total, over all paths to that edge, of how far the row falls short of
each decision on the path. One pass down the graph gives that cost for every edge at once, so no path is ever
chosen in advance. Climbers lower it by mutating rows. A climber that stalls makes the decisions that it
fails weigh more, which moves it along ridges and on to other paths.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dapgc.model.arrays import accumulate
from dapgc.model.graph import Graph
from dapgc.model.ops import LINEAR_OPS
from dapgc.verify.inputs.levels import Levels
from dapgc.verify.inputs.mutants import Mutants

_CELLS = 1_500_000
_CHILDREN = 64
_RANDOM_GENERATIONS = 4
_SAMPLES = 12
# Generations without a new edge before giving up. Edges that no training row took may be impossible.
_PATIENCE_TRAINED = 3000
_PATIENCE_UNTRAINED = 12
_RESTART_AGE = 150
_TIGHTENING_GENERATIONS = 25
_EXPOSING_GENERATIONS = 6
_FAR = np.int32(2**20)


def find_witnesses(graph: Graph, levels: Levels) -> dict[int, NDArray[np.int16]]:
    """For each edge reached, a few rows of levels that take it. The first is the nearest to the threshold."""
    if not graph.nodes:
        return {}
    search = _WitnessSearch(graph, levels, np.random.default_rng(0))
    for _ in range(_RANDOM_GENERATIONS):
        search.evaluate(search.random_rows(search.lanes), np.arange(len(graph.nodes)))
    trained = np.array([rows > 0 for node in graph.nodes for rows in node.traffic])
    search.reach(trained, _PATIENCE_TRAINED)
    search.reach(~trained, _PATIENCE_UNTRAINED)
    search.tighten()
    search.expose_operators()
    return {
        int(edge): np.array([search.nearest[edge], *search.samples[edge]])
        for edge in np.flatnonzero(search.gap < _FAR)
    }


@dataclass
class _Climber:
    edge: int
    row: NDArray[np.int16]
    weights: NDArray[np.float32]
    variables: NDArray[np.intp]
    earlier_row: NDArray[np.int16]
    age: int = 0


class _WitnessSearch:
    def __init__(self, graph: Graph, levels: Levels, rng: np.random.Generator) -> None:
        self.graph, self.levels, self.rng = graph, levels, rng
        edges, variables = 2 * len(graph.nodes), len(levels.counts)
        self.lanes = int(np.clip(_CELLS // max(edges, len(graph.used_features)), 256, 2048))
        self.incoming: list[list[int]] = [[] for _ in graph.nodes]
        for edge, successor in enumerate(graph.successors):
            if isinstance(successor, int):
                self.incoming[successor].append(edge)
        self.features = [{step.feature for step in node.program} for node in graph.nodes]
        self.variables = [levels.variables(read) for read in self.features]
        self.thresholds = np.array([node.threshold for node in graph.nodes], np.int32)
        self.scales = np.ones(len(graph.nodes), np.float32)
        margins = self.margins(self.random_rows(256), np.arange(len(graph.nodes)))
        self.scales = (1 / (1 + margins.std(axis=1))).astype(np.float32)
        self.gap = np.full(edges, _FAR)
        self.nearest = np.zeros((edges, variables), np.int16)
        self.samples: list[list[NDArray]] = [[] for _ in range(edges)]

    def random_rows(self, count: int) -> NDArray[np.int16]:
        """(variables, count) levels. Rows differ in how many they push to each end, as real ones do."""
        shape = len(self.levels.counts), count
        stretch = self.rng.choice([1, 1, 1.5, 3, 8], count)
        shares = self.rng.random(shape, np.float32) * stretch - self.rng.random(count) * (stretch - 1)
        return (np.clip(shares, 0, 0.9999) * self.levels.counts[:, None]).astype(np.int16)

    def codes(self, rows: NDArray[np.int16], nodes: NDArray[np.intp]) -> NDArray[np.int16]:
        """(features, rows), filled in for the features that the nodes read."""
        return self.levels.codes(rows, set().union(*(self.features[node] for node in nodes)))

    def margins(self, rows: NDArray[np.int16], nodes: NDArray[np.intp]) -> NDArray[np.int32]:
        """Accumulator less threshold, (nodes, rows)."""
        codes = self.codes(rows, nodes)
        programs = (self.graph.nodes[node].program for node in nodes)
        accumulators = np.array([accumulate(each, codes.__getitem__) for each in programs])
        return accumulators - self.thresholds[nodes, None]

    def evaluate(
        self, rows: NDArray[np.int16], nodes: NDArray[np.intp], weights: NDArray | None = None
    ) -> NDArray[np.float32]:
        """Costs, (edges, rows). Rows that take an edge are recorded.

        `nodes` must hold every ancestor of its members, and only their edges are filled in. `weights` is
        (edges, climbers), where each climber owns an equal run of the rows.
        """
        count = rows.shape[1]
        margins = self.margins(rows, nodes)
        costs = np.empty((len(self.gap), count), np.float32)
        for node, margin in zip(nodes.tolist(), margins, strict=True):
            pair = costs[2 * node : 2 * node + 2]
            np.add(margin, 1, out=pair[0], casting="unsafe")
            np.negative(margin, out=pair[1], casting="unsafe")
            np.maximum(pair, 0, out=pair)
            if weights is None:
                pair *= self.scales[node]
            else:
                runs = pair.reshape(2, weights.shape[1], -1)
                runs *= weights[2 * node : 2 * node + 2, :, None]
            if node:
                pair += costs[self.incoming[node]].min(axis=0, initial=np.inf)
            for edge in (2 * node, 2 * node + 1):
                if self.gap[edge] or len(self.samples[edge]) < _SAMPLES:
                    self.record(edge, np.flatnonzero(costs[edge] == 0), rows, margin)
        return costs

    def record(self, edge: int, takers: NDArray[np.intp], rows: NDArray, margin: NDArray) -> None:
        if not len(takers):
            return
        gaps = margin[takers] if edge % 2 else -1 - margin[takers]
        best = gaps.argmin()
        if gaps[best] < self.gap[edge]:
            self.gap[edge], self.nearest[edge] = gaps[best], rows[:, takers[best]]
        # A few from each generation, as its rows are alike.
        room = min(3, _SAMPLES - len(self.samples[edge]))
        self.samples[edge] += list(rows.T[takers[:: -(-len(takers) // room)]]) if room > 0 else []

    def ancestors(self, edges: NDArray[np.intp]) -> NDArray[np.intp]:
        """The edges' own nodes and all that lead to them, ascending."""
        needed = set((edges // 2).tolist())
        for node in range(max(needed), 0, -1):
            if node in needed:
                needed.update(edge // 2 for edge in self.incoming[node])
        return np.array(sorted(needed))

    def mutate(self, parents: NDArray[np.int16], pools: list[NDArray], children: int) -> NDArray[np.int16]:
        """`children` copies of each of (variables, parents), each moved in a few of its parent's pool."""
        rows = np.repeat(parents, children, axis=1)
        sizes = np.array([len(pool) for pool in pools])
        starts, choices = np.cumsum(sizes) - sizes, np.concatenate(pools)
        lanes = np.arange(rows.shape[1])
        while len(lanes) > rows.shape[1] // 16:
            owners = lanes // children
            variables = choices[starts[owners] + self.rng.integers(sizes[owners])]
            counts = self.levels.counts[variables]
            steps = ((counts + 1.0) ** self.rng.random(len(lanes))).astype(np.intp)
            steps *= self.rng.choice([-1, 1], len(lanes))
            moved = np.clip(rows[variables, lanes] + steps, 0, counts - 1)
            jumps = self.rng.random(len(lanes)) < 0.1
            rows[variables, lanes] = np.where(jumps, self.rng.integers(counts), moved)
            lanes = lanes[self.rng.random(len(lanes)) < 0.6]
        return rows

    def reach(self, wanted: NDArray[np.bool_], patience: int) -> None:
        climbers: list[_Climber] = []
        idle = 0
        while idle < patience:
            missing = wanted & (self.gap == _FAR)
            # An edge is worth a climber once some row reaches its node.
            arrived = np.repeat((self.gap < _FAR).reshape(-1, 2).any(axis=1), 2)
            targets = np.flatnonzero(missing & arrived if (missing & arrived).any() else missing)
            if not len(targets):
                return
            climbers = [c for c in climbers if missing[c.edge] and c.age < _RESTART_AGE]
            room = min(self.lanes // _CHILDREN, 8 * len(targets)) - len(climbers)
            attended = np.bincount([c.edge for c in climbers], minlength=len(missing))[targets]
            turns = targets[np.argsort(attended + self.rng.random(len(targets)))]
            climbers += [self.new_climber(edge) for edge in np.resize(turns, max(room, 0)).tolist()]
            self.climb(climbers)
            idle = 0 if (self.gap[missing] < _FAR).any() else idle + 1

    def new_climber(self, edge: int) -> _Climber:
        """Start from a row that takes the node's other edge or one into the node, or from a random row."""
        known = [row for other in (edge ^ 1, *self.incoming[edge // 2]) for row in self.samples[other]]
        if known and self.rng.random() < 0.6:
            row = known[self.rng.integers(len(known))]
        else:
            row = self.random_rows(1)[:, 0]
        return _Climber(edge, row, np.repeat(self.scales, 2), self.variables[edge // 2], row)

    def climb(self, climbers: list[_Climber]) -> None:
        """One generation: each climber moves to the best of its children."""
        children = self.lanes // len(climbers)
        parents = np.array([c.row for c in climbers]).T
        rows = self.mutate(parents, [c.variables for c in climbers], children)
        # Carrying on in the direction of recent moves follows a narrow valley.
        drift = parents - np.array([c.earlier_row for c in climbers]).T
        families = rows.reshape(len(rows), len(climbers), children)
        pushes = np.geomspace(0.1, 3, children // 4, dtype=np.float32)
        pushed = families[:, :, : len(pushes)] + np.rint(drift[:, :, None] * pushes)
        families[:, :, : len(pushes)] = np.clip(pushed, 0, self.levels.counts[:, None, None] - 1)
        families[:, :, -1] = parents
        nodes = self.ancestors(np.array([c.edge for c in climbers]))
        costs = self.evaluate(rows, nodes, np.array([c.weights for c in climbers]).T)
        for index, climber in enumerate(climbers):
            family = costs[climber.edge, index * children : (index + 1) * children]
            best = index * children + int(family.argmin())
            failed = self.failed_decisions(climber.edge, costs[:, best])
            if family.min() > 0.9 * family[-1]:
                climber.weights[failed] *= 1.3
            if climber.age % 6 == 0:
                climber.earlier_row = climber.row
            climber.row, climber.age = rows[:, best].copy(), climber.age + 1
            climber.variables = np.concatenate(
                [self.variables[edge // 2] for edge in failed or [climber.edge]]
            )

    def failed_decisions(self, edge: int, costs: NDArray[np.float32]) -> list[int]:
        """The edges that one row does not take on its cheapest path to `edge`."""
        failed: list[int] = []
        while costs[edge] > 0:
            before = min(self.incoming[edge // 2], key=costs.__getitem__, default=None)
            if before is None:
                return [*failed, edge]
            if costs[edge] > costs[before]:
                failed.append(edge)
            edge = before
        return failed

    def tighten(self) -> None:
        """Move each edge's nearest row until its accumulator is the threshold, or one less for below.

        The same mutants give rarely taken edges their share of samples.
        """
        idle = 0
        for _ in range(_TIGHTENING_GENERATIONS):
            scarce = np.array([len(rows) < _SAMPLES for rows in self.samples])
            loose = np.flatnonzero(((self.gap > 0) | scarce) & (self.gap < _FAR))
            if not len(loose) or idle == 4:
                return
            edges = self.rng.permutation(loose)[: self.lanes // 8]
            before = self.gap[edges]
            pools = [self.variables[edge // 2] for edge in edges]
            rows = self.mutate(self.nearest[edges].T, pools, 2 * self.lanes // len(edges))
            self.evaluate(rows, self.ancestors(edges))
            idle = 0 if (self.gap[edges] < before).any() else idle + 1

    def expose_operators(self) -> None:
        """Add samples on which each operator of a nonlinear program matters."""
        mutants = {
            index: Mutants(node)
            for index, node in enumerate(self.graph.nodes)
            if any(step.op not in LINEAR_OPS for step in node.program)
        }
        edges = np.array([edge for edge in np.flatnonzero(self.gap < _FAR) if edge // 2 in mutants])
        for _ in range(_EXPOSING_GENERATIONS if len(edges) else 0):
            chosen = self.rng.permutation(edges)[: self.lanes // 8]
            parents = [self.samples[edge][self.rng.integers(len(self.samples[edge]))] for edge in chosen]
            pools = [self.variables[edge // 2] for edge in chosen]
            children = self.mutate(np.array(parents).T, pools, min(128, 2 * self.lanes // len(chosen)))
            rows, nodes = np.hstack([children, self.random_rows(self.lanes // 4)]), self.ancestors(chosen)
            costs, codes = self.evaluate(rows, nodes), self.codes(rows, nodes)
            for node in np.unique(chosen // 2).tolist():
                taken = costs[2 * node : 2 * node + 2] == 0
                visitors = self.rng.permutation(np.flatnonzero(taken.any(axis=0)))[:512]
                for row in mutants[node].expose(codes, visitors):
                    self.samples[2 * node + int(taken[1, row])].append(rows[:, row].copy())
