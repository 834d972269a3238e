"""The best few small integer weights under a quadratic loss.

The aim is to minimise `b' H b / 2 - linear' b` plus a price for each weight that is not 0, where `b` is a
positive scale times integer weights. `hessian` is H, bordered by `linear` in row and column `size`. The first
two steps sweep a copy of it: a column that is swept in has a negative diagonal, and its least-squares weight
in the border. Rows are padded to whole vectors.
"""

import numpy as np
from numba import int64

from dapgc.jit import jit
from dapgc.search.kernel.simd import LANES, absolute, load, maximum, minimum, rint, splat, store
from dapgc.search.scales import Reals

# The rows of `vectors`. The caller gives the first two, and gets the third.
PRICE, CURRENT, BEST, _PIVOT, _TRIAL, _IMAGE = range(6)
# Only the most promising roundings are worth a descent.
_DESCENTS = 3


@jit(no_cpython_wrapper=True)
def _sweep(table: Reals, size: int, column: int, vectors: Reals) -> None:
    """The sweep operator: takes a column into the regression or out of it."""
    inverse = 1 / table[column, column]
    for first in range(0, size + 1, LANES):
        store(vectors, (_PIVOT, first), load(table, (column, first)))
    for first in range(0, size + 1, LANES):
        pivot = load(vectors, (_PIVOT, first)) * inverse
        for row in range(size + 1):
            store(table, (row, first), load(table, (row, first)) - pivot * vectors[_PIVOT, row])
    for index in range(size + 1):
        table[index, column] = table[column, index] = vectors[_PIVOT, index] * abs(inverse)
    table[column, column] = -inverse


@jit(no_cpython_wrapper=True)
def select_and_round(
    table: Reals,
    size: int,
    max_weight: float,
    most: int,
    scale: float,
    stretches: Reals,
    vectors: Reals,
    trials: Reals,
) -> None:
    """At most `most` whole weights in each column of `trials`: by its stretch, or by `scale` if not 0."""
    chosen, toggles, entered = 0, 0, 0
    # From the current columns, add or drop whichever pays best, until none does.
    while True:
        column, profit = int(int64(-1)), -1e300 if chosen > most else 1e-9
        while entered < size and column < 0:
            column = entered if vectors[CURRENT, entered] else column
            entered += 1
        for index in range(size if column < 0 else 0):
            diagonal, price = table[index, index], vectors[PRICE, index]
            gain = table[size, index] * table[size, index] / (2 * diagonal) + (
                price if diagonal < 0 else -price
            )
            if gain > profit and (
                chosen > (0 if scale else 1) if diagonal < 0 else chosen < most and toggles < 3 * size
            ):
                column, profit = index, gain
        if column < 0:
            break
        chosen, toggles = chosen + (1 if table[column, column] > 0 else -1), toggles + 1
        _sweep(table, size, column, vectors)
    # Round the largest weight that is left, let the others make up for its error, and sweep it out.
    for turn in range(chosen + 1):
        column, top = int(int64(-1)), 1e-300
        for index in range(size):
            if table[index, index] < 0 and abs(table[size, index]) >= top:
                column, top = index, abs(table[size, index])
        factors = splat(1 / scale) if scale else load(stretches, 0) * (max_weight / top)
        for index in range(0 if turn else size):
            store(trials, (index, 0), factors * table[size, index] if table[index, index] < 0 else splat(0.0))
        if column < 0:
            return
        real = load(trials, (column, 0))
        whole = minimum(maximum(rint(real), -max_weight), max_weight)
        error = (real - whole) / table[column, column]
        for index in range(size):
            if table[index, index] < 0:
                store(trials, (index, 0), load(trials, (index, 0)) - error * table[column, index])
        store(trials, (column, 0), whole)
        _sweep(table, size, column, vectors)


@jit(no_cpython_wrapper=True)
def descend(
    hessian: Reals, size: int, max_weight: float, most: int, scale: float, vectors: Reals, trials: Reals
) -> float:
    """Move the current weights and the best trials' by one while that pays. Returns the winner's scale."""
    alongs, energies, costs = splat(0.0), splat(1e-30), splat(0.0)
    for row in range(size):
        weights, image = load(trials, (row, 0)), splat(0.0)
        for index in range(row):
            image += load(trials, (index, 0)) * hessian[row, index]
        alongs += weights * hessian[size, row]
        energies += weights * (2 * image + weights * hessian[row, row])
        costs += minimum(absolute(weights), 1) * vectors[PRICE, row]
    store(trials, (size, 0), alongs * absolute(alongs) / (2 * energies) - costs)
    best_scale, best_profit, fits = 0.0, -1e300, True
    for turn in range(2 if scale else _DESCENTS + 1):
        trial, along, energy, cost, chosen = 0, 0.0, 1e-30, 0.0, 0
        for lane in range(LANES):
            trial = lane if trials[size, lane] > trials[size, trial] else trial
        trials[size, trial] -= 1e300 if turn else 0
        for first in range(0, size, LANES):
            store(vectors, (_IMAGE, first), splat(0.0))
        # The first lap enters each weight whole.
        column, idle, lap, own_scale, profit = 0, 0, 0, scale, 0.0
        while idle < size:
            weight = vectors[_TRIAL, column] = vectors[_TRIAL, column] if lap else 0.0
            if lap:
                move = 1.0 if hessian[size, column] >= own_scale * vectors[_IMAGE, column] else -1.0
            elif turn:
                # An indefinite matrix can leave a trial unrounded.
                move = min(max(np.rint(trials[column, trial]), -max_weight), max_weight)
            else:
                move = vectors[CURRENT, column]
            fits &= abs(vectors[CURRENT, column]) <= max_weight
            change = (1 if weight + move else 0) - (1 if weight else 0)
            new_along = along + move * hessian[size, column]
            new_energy = energy + move * (2 * vectors[_IMAGE, column] + move * hessian[column, column])
            new_scale = scale if scale else new_along / new_energy if new_along > 0 else 0.0
            new_cost = cost + change * vectors[PRICE, column]
            new_profit = new_scale * (new_along - new_scale * new_energy / 2) - new_cost
            allowed = abs(weight + move) <= max_weight and (0 if scale else 1) <= chosen + change <= most
            idle += lap
            if move and (not lap or (allowed and new_profit > profit + 1e-7)):
                along, energy, cost, own_scale, profit = (
                    new_along,
                    new_energy,
                    new_cost,
                    new_scale,
                    new_profit,
                )
                vectors[_TRIAL, column], chosen, idle = weight + move, chosen + change, 0
                for first in range(0, size, LANES):
                    store(
                        vectors,
                        (_IMAGE, first),
                        load(vectors, (_IMAGE, first)) + load(hessian, (column, first)) * move,
                    )
            column, lap = (column + 1, lap) if column + 1 < size else (0, 1)
        if profit > best_profit and chosen <= most and (scale or chosen) and (turn or fits):
            best_scale, best_profit = own_scale, profit
            for first in range(0, size, LANES):
                store(vectors, (BEST, first), load(vectors, (_TRIAL, first)))
    return best_scale
