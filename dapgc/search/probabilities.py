"""From logits by (class, row) to probabilities that held-out rows bear out."""

import numpy as np
from numpy.typing import NDArray

from dapgc.search.kernel.rows import Floats

# Keeps exponentials within float32, and clear of subnormal numbers, which are slow.
WIDEST_GAP = 30
_MOST_STEPS = 25


def softmax(logits: Floats) -> Floats:
    odds = logits - logits.max(axis=0)
    np.exp(np.maximum(odds, -WIDEST_GAP, out=odds), out=odds)
    odds /= odds.sum(axis=0)
    return odds


def brier_losses(probabilities: Floats, classes: NDArray[np.int32]) -> Floats:
    """By row, from 0 for certain and right to 1 for certain and wrong."""
    own = probabilities[classes, np.arange(len(classes))]
    return (np.square(probabilities).sum(axis=0) + 1) / 2 - own


def stack(
    logits: Floats,
    classes: NDArray[np.int32],
    weights: NDArray,
    prior: NDArray,
    stiffness: float,
    least: NDArray | float,
) -> NDArray:
    """The factors on several sets of logits whose sum has the least log loss, by Newton's method.

    Each is at least `least`, and is pulled towards `prior` by a ridge of that `stiffness`.
    """
    every, factors = np.arange(len(classes)), prior.astype(float)
    own, weights = logits[:, classes, every], weights.astype(np.float32)

    def loss_at(trial: NDArray) -> tuple[float, Floats]:
        shares = softmax(
            (trial.astype(np.float32) @ logits.reshape(len(logits), -1)).reshape(logits.shape[1:])
        )
        return float(
            stiffness * np.square(trial - prior).sum() / 2 - weights @ np.log(shares[classes, every])
        ), shares

    loss, shares = loss_at(factors)
    for _ in range(_MOST_STEPS):
        means = (logits * shares).sum(axis=1)
        centred = ((logits - means[:, None]) * np.sqrt(shares * weights)).reshape(len(logits), -1)
        gradient = (means - own) @ weights + stiffness * (factors - prior)
        free = (factors > least) | (gradient < 0)
        step = np.zeros(len(factors))
        step[free] = np.linalg.solve(
            (centred @ centred.T + stiffness * np.eye(len(factors)))[free][:, free], gradient[free]
        )
        if step @ gradient < 0.02:
            break
        for damping in (1, 3, 10, 100):
            trial = np.maximum(factors - step / damping, least)
            if (found := loss_at(trial))[0] < loss:
                factors, (loss, shares) = trial, found
                break
        else:
            break
    return factors
