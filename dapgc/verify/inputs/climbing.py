"""Finding rows that take each edge of a graph, and on which each bid wins and loses, from the model alone.

A row's cost for an edge is the least total, over all paths to that edge, of how far the row falls short of
each decision on the path. One pass down the graph gives that cost for every edge at once, so no path is ever
chosen in advance. Climbers lower it by mutating rows. A climber that stalls makes the decisions that it
fails weigh more, which moves it along ridges and on to other paths.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dapgc.verify.decisions import Decisions, gaps_of
from dapgc.verify.inputs.bid_codes import winning_codes
from dapgc.verify.inputs.levels import Levels
from dapgc.verify.inputs.random_levels import RandomLevels

_CELLS = 1_500_000
_CHILDREN = 64
_SAMPLES = 12
# Every row that reaches a team tries all of its bids, so they share this many.
_TEAM_SAMPLES = 240
_RESTART_AGE = 150
_TIGHTENING_GENERATIONS = 25
# The gap of an edge that no row has taken.
FAR = np.int32(2**20)


@dataclass
class _Climber:
    edge: int
    row: NDArray[np.int16]
    weights: NDArray[np.float32]
    variables: NDArray[np.intp]
    earlier_row: NDArray[np.int16]
    age: int = 0


class WitnessSearch:
    def __init__(self, decisions: Decisions, levels: Levels, rng: np.random.Generator) -> None:
        self.decisions, self.levels, self.rng = decisions, levels, rng
        self.random, self.incoming = RandomLevels(levels.counts, rng), decisions.incoming
        edges, variables = 2 * len(decisions), len(levels.counts)
        self.lanes = int(np.clip(_CELLS // max(edges, len(decisions.graph.used_features)), 256, 2048))
        pools = [levels.variables(read) if read else np.arange(variables) for read in decisions.features]
        self.variables = [pools[vertex] for vertex in decisions.vertex]
        margins = self.margins(self.random.rows(256), np.arange(len(decisions)))
        self.scales = (1 / (1 + margins.std(axis=1))).astype(np.float32)
        self.gap = np.full(edges, FAR)
        self.nearest = np.zeros((edges, variables), np.int16)
        self.samples: list[list[NDArray]] = [[] for _ in range(edges)]
        self.quotas = np.minimum(_TEAM_SAMPLES // np.diff(decisions.starts), _SAMPLES)[decisions.vertex]
        self.relaxed: dict[int, NDArray[np.int16]] = {}

    def codes(self, rows: NDArray[np.int16], chosen: NDArray[np.intp]) -> NDArray[np.int16]:
        """(features, rows), filled in for the features that the chosen decisions read."""
        read = (self.decisions.features[vertex] for vertex in np.unique(self.decisions.vertex[chosen]))
        return self.levels.codes(rows, set().union(*read))

    def margins(self, rows: NDArray[np.int16], chosen: NDArray[np.intp]) -> NDArray[np.int32]:
        return self.decisions.margins(self.codes(rows, chosen), chosen)

    def evaluate(
        self, rows: NDArray[np.int16], chosen: NDArray[np.intp], weights: NDArray | None = None
    ) -> NDArray[np.float32]:
        """Costs, (edges, rows). Rows that take an edge are recorded.

        The `chosen` decisions must include every ancestor of each, and only their edges are filled in.
        `weights` is (edges, climbers), where each climber owns an equal run of the rows.
        """
        costs = np.empty((len(self.gap), rows.shape[1]), np.float32)
        for index, margin in zip(chosen.tolist(), self.margins(rows, chosen), strict=True):
            pair = costs[2 * index : 2 * index + 2]
            np.add(margin, 1, out=pair[0], casting="unsafe")
            np.negative(margin, out=pair[1], casting="unsafe")
            np.maximum(pair, 0, out=pair)
            if weights is None:
                pair *= self.scales[index]
            else:
                runs = pair.reshape(2, weights.shape[1], -1)
                runs *= weights[2 * index : 2 * index + 2, :, None]
            if self.decisions.vertex[index]:
                pair += costs[self.incoming[index]].min(axis=0, initial=np.inf)
            for edge in (2 * index, 2 * index + 1):
                if self.gap[edge] or len(self.samples[edge]) < self.quotas[index]:
                    self.record(edge, np.flatnonzero(costs[edge] == 0), rows, margin)
        return costs

    def record(self, edge: int, takers: NDArray[np.intp], rows: NDArray, margin: NDArray) -> None:
        if not len(takers):
            return
        gaps = gaps_of(margin[takers])
        best = gaps.argmin()
        if gaps[best] < self.gap[edge]:
            self.gap[edge], self.nearest[edge] = gaps[best], rows[:, takers[best]]
        # A few from each generation, as its rows are alike.
        room = min(3, self.quotas[edge // 2] - len(self.samples[edge]))
        self.samples[edge] += list(rows.T[takers[:: -(-len(takers) // room)]]) if room > 0 else []

    def relax(self, vertex: int, clearance: float) -> None:
        """Move a row towards a win for each of a team's bids that has none, whatever the path needs."""
        bids, matrix = self.decisions.at(vertex), self.decisions.matrices[vertex]
        edges = 2 * bids[self.gap[2 * bids + 1] == FAR] + 1
        if not len(edges):
            return
        rows = np.array([self.start_for(edge) for edge in edges]).T
        starts, tops = self.codes(rows, bids)[matrix.features].T, self.levels.tops(matrix.features)
        wanted = winning_codes(matrix, edges // 2 - bids[0], starts, tops, clearance)
        self.levels.approach(rows, dict(zip(matrix.features, wanted.T, strict=True)))
        self.evaluate(rows, self.decisions.ancestors(edges))
        self.relaxed.update(zip(edges.tolist(), rows.T, strict=True))

    def reach(self, wanted: NDArray[np.bool_], patience: int) -> None:
        climbers: list[_Climber] = []
        idle = 0
        while idle < patience:
            missing = wanted & (self.gap == FAR)
            # An edge is worth a climber once some row reaches its decision.
            arrived = np.repeat((self.gap < FAR).reshape(-1, 2).any(axis=1), 2)
            targets = np.flatnonzero(missing & arrived if (missing & arrived).any() else missing)
            if not len(targets):
                return
            climbers = [c for c in climbers if missing[c.edge] and c.age < _RESTART_AGE]
            room = min(self.lanes // _CHILDREN, 8 * len(targets)) - len(climbers)
            attended = np.bincount([c.edge for c in climbers], minlength=len(missing))[targets]
            turns = targets[np.argsort(attended + self.rng.random(len(targets)))]
            climbers += [self.new_climber(edge) for edge in np.resize(turns, max(room, 0)).tolist()]
            self.climb(climbers)
            idle = 0 if (self.gap[missing] < FAR).any() else idle + 1

    def start_for(self, edge: int) -> NDArray[np.int16]:
        """A row that takes the decision's other edge or one into it, or a random row."""
        known = [row for other in (edge ^ 1, *self.incoming[edge // 2]) for row in self.samples[other]]
        if known and self.rng.random() < 0.6:
            return known[self.rng.integers(len(known))]
        return self.random.rows(1)[:, 0]

    def new_climber(self, edge: int) -> _Climber:
        row = self.relaxed[edge] if edge in self.relaxed and self.rng.random() < 0.5 else self.start_for(edge)
        return _Climber(edge, row, np.repeat(self.scales, 2), self.variables[edge // 2], row)

    def climb(self, climbers: list[_Climber]) -> None:
        """One generation: each climber moves to the best of its children."""
        children = self.lanes // len(climbers)
        parents = np.array([c.row for c in climbers]).T
        rows = self.random.children(parents, [c.variables for c in climbers], children)
        # Carrying on in the direction of recent moves follows a narrow valley.
        drift = parents - np.array([c.earlier_row for c in climbers]).T
        families = rows.reshape(len(rows), len(climbers), children)
        pushes = np.geomspace(0.1, 3, children // 4, dtype=np.float32)
        pushed = families[:, :, : len(pushes)] + np.rint(drift[:, :, None] * pushes)
        families[:, :, : len(pushes)] = np.clip(pushed, 0, self.levels.counts[:, None, None] - 1)
        families[:, :, -1] = parents
        nodes = self.decisions.ancestors(np.array([c.edge for c in climbers]))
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
        """Move each edge's nearest row until it has no gap.

        The same mutants give rarely taken edges their share of samples.
        """
        idle, turns = 0, 1 + 2 * self.decisions.is_bid.sum() // (self.lanes // 8)
        for _ in range(_TIGHTENING_GENERATIONS * turns):
            scarce = np.array([len(rows) for rows in self.samples]) < self.quotas.repeat(2)
            loose = np.flatnonzero(((self.gap > 0) | scarce) & (self.gap < FAR))
            if not len(loose) or idle >= (12 if self.decisions.is_bid[loose // 2].any() else 4):
                return
            edges = self.rng.permutation(loose)[: self.lanes // 8]
            before = self.gap[edges]
            pools = [self.variables[edge // 2] for edge in edges]
            parents = np.array([self.beside(edge) if idle else self.nearest[edge] for edge in edges]).T
            rows = self.random.children(parents, pools, 2 * self.lanes // len(edges))
            self.evaluate(rows, self.decisions.ancestors(edges))
            idle = 0 if (self.gap[edges] < before).any() else idle + 1

    def beside(self, edge: int) -> NDArray[np.int16]:
        """Where to tighten from after a stall. A bid may tie exactly with only some of its rivals."""
        if not self.decisions.is_bid[edge // 2]:
            return self.nearest[edge]
        rows = [row for each in (edge, edge ^ 1) for row in (self.nearest[each], *self.samples[each])]
        return rows[self.rng.integers(len(rows))]
