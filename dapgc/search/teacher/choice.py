"""Training a teacher's members, and weighing them by held-out rows."""

from dataclasses import dataclass
from itertools import cycle
from typing import NamedTuple

import numpy as np

from dapgc.search.folds import Split
from dapgc.search.kernel.accumulate import Codes
from dapgc.search.kernel.rows import Floats, Rows
from dapgc.search.probabilities import brier_losses, softmax, stack
from dapgc.search.problem import Problem
from dapgc.search.teacher.kernel_ridge import KernelRidge, LinearRidge
from dapgc.search.teacher.network import Network
from dapgc.search.teacher.trees import Trees

Member = LinearRidge | Network | Trees


@dataclass(frozen=True)
class Teacher:
    """An ensemble whose logits are a weighted sum of its members', and of the classes' `log_priors`."""

    members: list[tuple[float, Member]]
    log_priors: Floats

    def probabilities(self, by_row: Codes) -> Floats:
        """By class and row."""
        logits = np.zeros((len(self.log_priors), len(by_row)), np.float32) + self.log_priors[:, None]
        for factor, member in self.members:
            logits += member.logits(by_row).T * np.float32(factor)
        return softmax(logits)


class Teachers(NamedTuple):
    """One for each fold and the last for the final rows, with what the folds' gave their held-out rows."""

    each: list[Teacher]
    held_out: Floats


def train_teachers(problem: Problem, split: Split, rng: np.random.Generator) -> Teachers:
    tuning, judges = problem.tuning, [fold.choose for fold in split.folds]
    is_small = len(split.final) <= tuning.most_rows_for_a_kernel
    kinds: list[type[LinearRidge | Trees]] = [Trees] if Trees.suit(problem) else []
    if is_small:
        is_narrow = len(problem.scales.tops) <= tuning.most_features_for_a_linear_ridge
        kinds += [KernelRidge, LinearRidge] if is_narrow else [KernelRidge]
    # Of a large table's single fold, the few rows that choose would not repay a second teacher.
    row_sets = [fold.fit for fold in split.folds] + [split.final] * (is_small or len(split.folds) > 1)
    members = [[kind(problem) for kind in kinds] for _ in row_sets]
    problem.control.interleave(
        member.train(rows, rng.spawn(1)[0])
        for own, rows in zip(members, row_sets, strict=True)
        for member in own
    )
    everyone: list[list[Member]] = [list(own) for own in members]
    # For each of a small table's folds, a network would cost more than it adds.
    if not is_small or len(split.folds) == 1:
        cycles = tuning.most_cycles - is_small * tuning.cycles_spared_by_a_kernel
        networks = _networks(problem, split, row_sets if len(split.folds) > 1 else row_sets[:1], cycles, rng)
        for own, network in zip(everyone, cycle(networks)):
            own.append(network)

    def answers(own: list[Member], rows: Rows) -> Floats:
        return np.array([member.logits(rows.by_row[: len(rows)]).T for member in own])

    logits = np.concatenate(problem.control.map(answers, everyone[: len(judges)], judges), axis=2)
    log_priors = np.log(
        np.bincount(split.final.classes, split.final.weights, problem.classes) + 0.5, dtype=np.float32
    )
    logits = np.concatenate([logits, np.broadcast_to(log_priors[:, None], (1, *logits.shape[1:]))])
    logits -= logits.mean(axis=1, keepdims=True)
    spreads = logits.std(axis=(1, 2)) + np.float32(1e-3)
    # A network's logits are calibrated already, and their spread comes from classes that are far behind.
    spreads[[*(isinstance(member, Network) for member in everyone[0]), True]] = 1
    prior, least = (
        np.append(np.full(len(logits) - 1, 1 / len(logits)), 0),
        np.append(np.zeros(len(logits) - 1), -np.inf),
    )
    classes, weights = (
        np.concatenate([rows.classes for rows in judges]),
        np.concatenate([rows.weights for rows in judges]),
    )
    factors = stack(logits / spreads[:, None, None], classes, weights, prior, tuning.stacking_ridge, least)
    factors[:-1] *= factors[:-1] >= tuning.least_member_share * factors[:-1].sum()
    factors = (factors / spreads).astype(np.float32)
    teachers = [
        Teacher(
            [pair for pair in zip(factors.tolist(), own, strict=False) if pair[0]], log_priors * factors[-1]
        )
        for own in everyone
    ]
    return Teachers(
        teachers + teachers[-1:] * (len(teachers) == 1), softmax(np.tensordot(factors, logits, 1))
    )


def _networks(
    problem: Problem, split: Split, row_sets: list[Rows], most_cycles: int, rng: np.random.Generator
) -> list[Network]:
    """Each cycle is twice as long as the last. They go on while they help the first fold's held-out rows."""
    tuning, judge = problem.tuning, split.folds[0].choose
    networks, loss = [Network(problem) for _ in row_sets], 1.0
    cycles: list[int] = []
    while len(cycles) < most_cycles:
        cycles.append(tuning.first_cycle_batches << len(cycles))
        networks[0].train(row_sets[0], cycles[-1], rng)
        losses = brier_losses(softmax(networks[0].logits(judge.by_row[: len(judge)]).T), judge.classes)
        before, loss = loss, float(np.average(losses, weights=judge.weights))
        if min(before - loss, loss / 3) < tuning.least_cycle_gain:
            break
    for network, rows in zip(networks[1:], row_sets[1:], strict=True):
        network.train(rows, sum(cycles), rng)
    return networks
