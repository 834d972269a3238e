"""The best few small whole weights under a quadratic loss.

The aim is to minimise `b' H b / 2 - pull' b` plus a price for each weight that is not 0, where `b` is a
positive scale times whole weights.
"""

import numpy as np
from numpy.typing import NDArray

from dapgc.jit import jit

Reals = NDArray[np.float64]

# Where the largest real weight is tried, as a share of the largest whole one.
_STRETCHES = np.array([0.15, 0.3, 0.45, 0.6, 0.72, 0.84, 0.95, 1.05, 1.2, 1.4, 1.7])


def integer_weights(
    hessian: Reals, pull: Reals, prices: Reals, current: Reals, max_weight: int, most: int
) -> tuple[Reals, float]:
    """At most `most` weights, none past `max_weight`, and their scale. `current` is one starting point."""
    size = len(pull)
    table = np.zeros((size + 1, size + 1))
    table[:size, :size], table[size, :size], table[:size, size] = hessian, pull, pull
    trials = np.zeros((len(_STRETCHES) + 1, size))
    trials[-1] = current
    _select_and_round(table, prices, current, max_weight, most, _STRETCHES, trials, np.empty(size + 1))
    best, scale = _descend(hessian, pull, prices, max_weight, most, trials, np.empty(size))
    return trials[best], scale


@jit(fastmath=True)
def _select_and_round(
    table: Reals,
    prices: Reals,
    current: Reals,
    max_weight: int,
    most: int,
    stretches: Reals,
    trials: Reals,
    pivot: Reals,
) -> None:
    """Stepwise regression by the sweep operator, then rounding one weight at a time as the rest compensate.

    A swept column has a negative diagonal, and its least-squares weight in the last row.
    """
    size = prices.shape[0]
    entered, chosen, toggles, largest = 0, 0, 0, 0.0
    while True:
        column = -1
        while entered < size and column < 0:
            column = entered if current[entered] != 0 else -1
            entered += 1
        if column < 0 and largest == 0:
            profit = -1e300 if chosen > most else 1e-9
            for index in range(size):
                diagonal = table[index, index]
                gain = table[size, index] ** 2 / (2 * diagonal) + (
                    prices[index] if diagonal < 0 else -prices[index]
                )
                if gain > profit and (diagonal < 0 or (chosen < most and toggles < 2 * size)):
                    column, profit = index, gain
            toggles += 1
        if column < 0:
            top = 0.0
            for index in range(size):
                if table[index, index] < 0 and abs(table[size, index]) >= top:
                    column, top = index, abs(table[size, index])
            if column < 0 or top + largest == 0:
                return
            for trial in range(stretches.shape[0]):
                if largest == 0:
                    for index in range(size):
                        scaled = table[size, index] / top * stretches[trial] * max_weight
                        trials[trial, index] = scaled if table[index, index] < 0 else 0.0
                whole = np.rint(trials[trial, column])
                whole = max_weight if whole > max_weight else -max_weight if whole < -max_weight else whole
                error = (trials[trial, column] - whole) / table[column, column]
                for index in range(size):
                    trials[trial, index] -= error * table[column, index] if table[index, index] < 0 else 0.0
                trials[trial, column] = whole
            largest += top

        diagonal = table[column, column]
        chosen += 1 if diagonal > 0 else -1
        for index in range(size + 1):
            pivot[index] = table[column, index]
        for row in range(size + 1):
            factor = pivot[row] / diagonal
            for index in range(size + 1):
                table[row, index] -= factor * pivot[index]
        for index in range(size + 1):
            table[index, column] = table[column, index] = pivot[index] / abs(diagonal)
        table[column, column] = -1 / diagonal


@jit(fastmath=True)
def _descend(
    hessian: Reals, pull: Reals, prices: Reals, max_weight: int, most: int, trials: Reals, image: Reals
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
            along += pull[row] * trials[trial, row]
            energy += total * trials[trial, row]
            if trials[trial, row] != 0:
                cost += prices[row]
                chosen += 1
        profit = (along * along / (2 * energy) if along > 0 else 0.0) - cost
        column, idle = 0, 0
        while idle < size:
            weight = trials[trial, column]
            move = 1.0 if pull[column] * energy >= along * image[column] else -1.0
            change = 1 if weight == 0 else -1 if weight + move == 0 else 0
            new_along = along + move * pull[column]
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
