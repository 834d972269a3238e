"""The best few small integer weights under a quadratic loss.

The aim is to minimise `b' H b / 2 - linear' b` plus a price for each weight that is not 0, where `b` is a
positive scale times integer weights. The first two steps share a table: H, bordered by `linear`. A column
that is swept in has a negative diagonal, and its least-squares weight in the last row.
"""

from collections.abc import Sequence

import numpy as np

from dapgc.jit import jit
from dapgc.search.scales import Reals


def integer_weights(
    hessian: Reals,
    linear: Reals,
    prices: Reals,
    current: Reals,
    max_weight: int,
    most: int,
    stretches: Sequence[float],
) -> tuple[Reals, float]:
    """At most `most` weights and their scale, from a trial for each of `stretches` and from `current`."""
    size = len(linear)
    table, scratch = np.zeros((size + 1, size + 1)), np.empty(size + 1)
    table[:size, :size], table[size, :size], table[:size, size] = hessian, linear, linear
    trials = np.zeros((len(stretches) + 1, size))
    trials[-1] = current
    _select_and_round(table, prices, current, most, max_weight, np.array(stretches), trials, scratch)
    best, scale = _descend(hessian, linear, prices, max_weight, most, trials, scratch)
    return trials[best], scale


@jit(fastmath=True, no_cpython_wrapper=True)
def _sweep(table: Reals, column: int, pivot: Reals) -> int:
    """The sweep operator: takes a column into the regression or out of it. Returns 1 or -1 for which."""
    size, diagonal = pivot.shape[0], table[column, column]
    for index in range(size):
        pivot[index] = table[column, index]
    for row in range(size):
        factor = pivot[row] / diagonal
        for index in range(size):
            table[row, index] -= factor * pivot[index]
    for index in range(size):
        table[index, column] = table[column, index] = pivot[index] / abs(diagonal)
    table[column, column] = -1 / diagonal
    return 1 if diagonal > 0 else -1


@jit(fastmath=True)
def _select_and_round(
    table: Reals,
    prices: Reals,
    current: Reals,
    most: int,
    max_weight: int,
    stretches: Reals,
    trials: Reals,
    scratch: Reals,
) -> None:
    # From the `current` columns, add or drop whichever pays best, until none does.
    size, chosen, toggles = prices.shape[0], 0, 0
    for index in range(size):
        if current[index] != 0:
            chosen += _sweep(table, index, scratch)
    while True:
        column, profit = -1, -1e300 if chosen > most else 1e-9
        for index in range(size):
            diagonal, price = table[index, index], prices[index]
            gain = table[size, index] ** 2 / (2 * diagonal) + (price if diagonal < 0 else -price)
            if gain > profit and (diagonal < 0 or (chosen < most and toggles < 2 * size)):
                column, profit = index, gain
        if column < 0:
            break
        chosen += _sweep(table, column, scratch)
        toggles += 1
    # Round the largest weight that is left, let the others make up for its error, and sweep it out.
    started = False
    while True:
        column, top = -1, 0.0
        for index in range(size):
            if table[index, index] < 0 and abs(table[size, index]) >= top:
                column, top = index, abs(table[size, index])
        if column < 0 or not (started or top):
            return
        for trial in range(stretches.shape[0]):
            for index in range(0 if started else size):
                scaled = table[size, index] / top * stretches[trial] * max_weight
                trials[trial, index] = scaled if table[index, index] < 0 else 0.0
            whole = np.rint(trials[trial, column])
            whole = max_weight if whole > max_weight else -max_weight if whole < -max_weight else whole
            error = (trials[trial, column] - whole) / table[column, column]
            for index in range(size):
                trials[trial, index] -= error * table[column, index] if table[index, index] < 0 else 0.0
            trials[trial, column] = whole
        started = True
        _sweep(table, column, scratch)


@jit(fastmath=True)
def _descend(
    hessian: Reals, linear: Reals, prices: Reals, max_weight: int, most: int, trials: Reals, image: Reals
) -> tuple[int, float]:
    """Move each trial's weights by one while that pays, at the best scale for it. Returns the winner."""
    size = prices.shape[0]
    winner, winning_scale, winning_profit = 0, 0.0, -1e300
    for trial in range(trials.shape[0]):
        along, energy, cost, chosen = 0.0, 1e-30, 0.0, 0
        for row in range(size):
            total = 0.0
            for index in range(size):
                total += hessian[row, index] * trials[trial, index]
            image[row] = total
            along += linear[row] * trials[trial, row]
            energy += total * trials[trial, row]
            if trials[trial, row] != 0:
                cost += prices[row]
                chosen += 1
        profit = (along * along / (2 * energy) if along > 0 else 0.0) - cost
        column, idle = 0, 0
        while idle < size:
            weight = trials[trial, column]
            move = 1.0 if linear[column] * energy >= along * image[column] else -1.0
            change = 1 if weight == 0 else -1 if weight + move == 0 else 0
            new_along = along + move * linear[column]
            new_energy = energy + 2 * move * image[column] + hessian[column, column]
            new_profit = new_along * new_along / (2 * new_energy) - cost - change * prices[column]
            allowed = abs(weight + move) <= max_weight and 0 < chosen + change <= most
            idle += 1
            if allowed and new_along > 0 and new_profit > profit + 1e-7:
                along, energy, profit, idle = new_along, new_energy, new_profit, 0
                cost += change * prices[column]
                chosen += change
                trials[trial, column] += move
                for index in range(size):
                    image[index] += move * hessian[column, index]
            column = column + 1 if column + 1 < size else 0
        if profit > winning_profit and chosen <= most:
            winner, winning_scale, winning_profit = trial, along / energy, profit
    return winner, winning_scale
