"""Rounds of moves that steer a sketch to a byte budget by the price of a byte."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from dapgc.limits import MAX_NODES
from dapgc.model.graph import Graph
from dapgc.search.control import Control
from dapgc.search.costs import Costs
from dapgc.search.grow import grow, single_split
from dapgc.search.moves import Setting, refit, rewire
from dapgc.search.outline import outline
from dapgc.search.rows import Rows
from dapgc.search.scales import Scales
from dapgc.search.sketch import Sketch, accuracy, freeze, without_idle_nodes

Measure = Callable[[Graph], int]

_GROWING_BEND, _SETTLING_BEND = 2.0, 0.5
_FIRST_PRICE = 0.003
_LOWEST_PRICE = 0.001
_PRICE_STEPS = 0.35, 1.6
_SMALL_MODEL_BYTES = 20
_GROWING_ROUNDS, _PERFECTING_ROUNDS, _LAST_SETTLINGS = 3, 13, 2
_FEWEST_TRIES, _TRIES_PER_NODE, _MOST_ROOM = 3, 0.15, 0.4
_WELL_FILLED = 0.8


class Foothold(Struct, frozen=True):
    sketch: Sketch
    bytes: int
    price: float

    def is_full(self, budget: float) -> bool:
        """Whether the rows leave most of the budget with nothing to do, even at the lowest price."""
        return self.price <= _LOWEST_PRICE and self.bytes < budget / 2


def first_foothold(rows: Rows, classes: int, measure: Measure) -> Foothold:
    totals = np.bincount(rows.classes, rows.weights, classes)
    sketch = Sketch(classes, int(totals.argmax()))
    price = float(totals.sum() - totals.max()) * _FIRST_PRICE / classes**0.5
    return Foothold(sketch, measure(freeze(sketch)), max(price, _LOWEST_PRICE))


@dataclass(frozen=True)
class Climb:
    """Fits `rows`, which stand in for `real`.

    `margin` is the ridge on each node's real weights, and `longest` limits the instructions on a path.
    """

    rows: Rows
    real: Rows
    scales: Scales
    margin: float
    measure: Measure
    longest: int | None
    control: Control
    rng: np.random.Generator

    def towards(self, at: Foothold, budget: float, screen: bool = False) -> Foothold:
        """Grow to about `budget` bytes. `screen` looks for an interacting pair of features first."""
        if not at.sketch.nodes and at.sketch.classes > 2:
            at = replace(at, sketch=outline(at.sketch, self._setting(at, _GROWING_BEND), self.rng))
        start = min(max(at.bytes, budget / 2), budget)
        for index, target in enumerate(np.geomspace(start, budget, _GROWING_ROUNDS + 1)[1:].tolist()):
            at = self._round(at, target, _GROWING_BEND, screen and not index)
        return at

    def settle(self, at: Foothold, limit: int) -> Foothold:
        """Stop growing, sharpen the gates, and raise the price until at most `limit` bytes are left."""
        while at.sketch.nodes:
            setting = self._setting(at, _SETTLING_BEND)
            at = self._foothold(refit(rewire(at.sketch, setting), setting, self.rng), at.price)
            if at.sketch.nodes and at.bytes <= limit:
                return at
            at = replace(at, price=at.price * min(1.1 * max(at.bytes / limit, 1) ** 2, 2))
        smallest = self._foothold(single_split(at.sketch, self._setting(at, _SETTLING_BEND)), at.price)
        return smallest if smallest.bytes <= limit else at

    def perfect(self, at: Foothold, limit: int, on_round: Callable[[float], None]) -> Foothold:
        """Replace weak nodes with better ones at a steady size. Returns the most accurate that fits."""
        fitting = [at]
        for index, bend in enumerate(
            np.geomspace(_GROWING_BEND, _SETTLING_BEND, _PERFECTING_ROUNDS).tolist()
        ):
            at = self._round(at, limit, bend, False)
            on_round((index + 1) / (_PERFECTING_ROUNDS + 1))
        for _ in range(_LAST_SETTLINGS):
            at = self.settle(at, limit)
            fitting.append(at)
        return max(fitting, key=lambda each: (accuracy(each.sketch, self.rows), -each.bytes))

    def _foothold(self, sketch: Sketch, price: float) -> Foothold:
        sketch = without_idle_nodes(sketch, self.real)
        return Foothold(sketch, self.measure(freeze(sketch)), price)

    def _setting(self, at: Foothold, bend: float) -> Setting:
        costs = Costs(at.sketch, self.scales, at.price, self.margin)
        return Setting(self.rows, costs, bend, self.longest, self.control)

    def _round(self, at: Foothold, budget: float, bend: float, screen: bool) -> Foothold:
        sketch, setting = at.sketch, self._setting(at, bend)
        if len(sketch.nodes) < MAX_NODES // 2:
            room = min(max(budget / max(at.bytes, 1) - 1, 0), _MOST_ROOM)
            tries = _FEWEST_TRIES + int(len(sketch.nodes) * (_TRIES_PER_NODE + room))
            # Forced nodes crowd a tight budget, so they are for one that paying nodes do not fill.
            forced = round(tries * max(0, _WELL_FILLED - at.bytes / budget))
            sketch = grow(sketch, setting, tries, forced, screen, self.rng)
        sketch = rewire(refit(refit(sketch, setting, self.rng), setting, self.rng), setting)
        size = self.measure(freeze(sketch))
        # Size follows the price with a lag, so the price answers to its trend as well as its level.
        excess, trend = size / budget, (size + _SMALL_MODEL_BYTES) / (at.bytes + _SMALL_MODEL_BYTES)
        price = at.price * float(np.clip(excess**2 * trend**0.5, *_PRICE_STEPS))
        return Foothold(sketch, size, max(price, _LOWEST_PRICE))
