"""The default search's moves on a sketch: refit its nodes, rewire its edges and prune it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dapgc.limits import MAX_PROGRAM_LENGTH
from dapgc.search.control import Control, Item, Outcome
from dapgc.search.costs import Costs
from dapgc.search.detours import detours
from dapgc.search.refit import assess, improve
from dapgc.search.routing import Routing, route
from dapgc.search.rows import Rows
from dapgc.search.sketch import Draft, Sketch
from dapgc.search.stakes import stakes
from dapgc.search.wiring import Wiring, path_lengths

_LEAST_WORK_FOR_THREADS = 150_000
_REFIT_BATCHES = 3
_LEAST_BYTES_WORTH_OF_REWIRING = 0.3


@dataclass(frozen=True)
class Setting:
    """What one round of moves works with. `longest` limits the instructions on a path."""

    rows: Rows
    costs: Costs
    bend: float
    longest: int | None
    control: Control

    def route(self, sketch: Sketch) -> Routing:
        return route(sketch, self.rows, self.bend, self.control)

    def map(self, job: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
        """Small fits spend their time in Python, where threads would only wait for each other."""
        heavy = len(self.rows) * len(self.rows.codes) ** 0.5 > _LEAST_WORK_FOR_THREADS
        return self.control.map(job, items, alone=not heavy)

    def most_steps(self, spent_elsewhere: int, classes: int) -> int:
        """Under a limit, no node takes so much that too few others fit to tell the classes apart."""
        if self.longest is None:
            return MAX_PROGRAM_LENGTH
        fair_share = max(1, self.longest // (classes - 1).bit_length() * 3 // 4)
        return min(MAX_PROGRAM_LENGTH, min(fair_share, self.longest - spent_elsewhere) + 1)


def refit(sketch: Sketch, setting: Setting, rng: np.random.Generator) -> Sketch:
    """A Newton step for every node. A batch moves together, and then rows are routed afresh."""
    order = rng.permutation(len(sketch.nodes)).tolist()
    for batch in range(min(_REFIT_BATCHES, len(order))):
        sketch = _refit_together(sketch, sorted(order[batch::_REFIT_BATCHES]), setting, rng)
    return sketch


def _refit_together(
    sketch: Sketch, positions: list[int], setting: Setting, rng: np.random.Generator
) -> Sketch:
    routing = setting.route(sketch)
    before, onward = path_lengths(sketch)

    def job(task: tuple[int, np.random.Generator]) -> Draft:
        position, own_rng = task
        node, edge = sketch.nodes[position], 2 * position + 1
        at_stake = stakes(routing, edge, edge + 1, node.below, node.above)
        elsewhere = before[edge] + onward[sketch.classes + position] - 2 * node.instructions
        fit = assess(node, setting.rows, at_stake, setting.costs)
        most = setting.most_steps(elsewhere, sketch.classes)
        return improve(fit, setting.rows, at_stake, setting.costs, most, own_rng).node

    improved = setting.map(job, list(zip(positions, rng.spawn(len(positions)), strict=True)))
    nodes = list(sketch.nodes)
    for position, node in zip(positions, improved, strict=True):
        former, nodes[position] = nodes[position], node
        if setting.longest is not None and node.instructions > former.instructions:
            trial = Sketch(sketch.classes, sketch.root, tuple(nodes))
            if path_lengths(trial)[1][sketch.root] > setting.longest:
                nodes[position] = former
    return Sketch(sketch.classes, sketch.root, tuple(nodes))


def rewire(sketch: Sketch, setting: Setting) -> Sketch:
    """Point edges at better places, and route round nodes that do not pay for their bytes."""
    routing = setting.route(sketch)
    table = detours(sketch, routing, setting.control)
    wiring = Wiring(sketch, setting.longest)
    savings = np.where(wiring.acyclic(), table.helps - table.hurts, -np.inf)
    least = _LEAST_BYTES_WORTH_OF_REWIRING * setting.costs.price
    offers = [
        (savings[edge, place], {edge: place})
        for edge, place in enumerate(savings.argmax(axis=1).tolist())
        if savings[edge, place] > least
    ]
    entering = defaultdict(list)
    for edge, target in enumerate(wiring.targets):
        entering[target].append(edge)
    for place, node in enumerate(sketch.nodes, sketch.classes):
        bypasses = np.where(wiring.leads_to[:, place], -np.inf, savings[entering[place]])
        profit = bypasses.max(axis=1).sum() + setting.costs.of(node)
        if profit > 0:
            offers.append((profit, dict(zip(entering[place], bypasses.argmax(axis=1).tolist(), strict=True))))

    # Each offer assumes that nothing else moves, so neighbours take turns.
    changed: set[int | None] = set()
    relied_on: set[int | None] = set()
    for _, redirections in sorted(offers, key=lambda offer: -offer[0]):
        changes = {each for edge in redirections for each in (wiring.source(edge), wiring.targets[edge])}
        changes -= set(range(sketch.classes))
        needs = set(redirections.values())
        if not (changes & (changed | relied_on) or needs & changed) and wiring.redirect(redirections):
            changed |= changes
            relied_on |= needs
    return wiring.sketch()
