"""Training a teacher's members, and weighing them by held-out rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dapgc.search.folds import Fold, Split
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
    counts = np.bincount(split.final.classes, split.final.weights, problem.classes)
    log_priors = np.log(counts + 0.5, dtype=np.float32)
    # For each of a small table's folds, a network would cost more than it adds.
    if not is_small or len(judges) == 1:
        cycles = tuning.most_cycles - is_small * tuning.cycles_spared_by_a_kernel
        first, batches = _first_network(problem, split.folds[0], cycles, rng)
        for index, (own, rows) in enumerate(zip(everyone, row_sets, strict=True)):
            own.append(network := Network(problem) if index and len(judges) > 1 else first)
            if network is not first:
                network.train(rows, batches, rng)
    (*factors, prior_factor), held_out = _weigh(problem, everyone[: len(judges)], judges, log_priors)
    teachers = [
        Teacher([pair for pair in zip(factors, own, strict=True) if pair[0]], log_priors * prior_factor)
        for own in everyone
    ]
    return Teachers(teachers + teachers[-1:] * (len(teachers) == 1), held_out)


def _weigh(
    problem: Problem, members: list[list[Member]], judges: list[Rows], log_priors: Floats
) -> tuple[list[float], Floats]:
    """The factor on each kind of member and then on the priors, and the probabilities that they give."""

    def answers(own: list[Member], rows: Rows) -> Floats:
        return np.array([member.logits(rows.by_row[: len(rows)]).T for member in own])

    tuning, logits = problem.tuning, np.concatenate(problem.control.map(answers, members, judges), axis=2)
    count = len(logits)
    logits = np.concatenate([logits, np.broadcast_to(log_priors[:, None], (1, *logits.shape[1:]))])
    logits -= logits.mean(axis=1, keepdims=True)
    spreads = logits.std(axis=(1, 2)) + np.float32(1e-3)
    # A network's logits are calibrated already, and their spread comes from classes that are far behind.
    spreads[[*(isinstance(member, Network) for member in members[0]), True]] = 1
    start, least = np.array([1 / (count + 1)] * count + [0]), np.array([0] * count + [-np.inf])
    classes = np.concatenate([rows.classes for rows in judges])
    weights = np.concatenate([rows.weights for rows in judges])
    factors = stack(logits / spreads[:, None, None], classes, weights, start, tuning.stacking_ridge, least)
    factors[:-1] *= factors[:-1] >= tuning.least_member_share * factors[:-1].sum()
    factors = (factors / spreads).astype(np.float32)
    return factors.tolist(), softmax(np.tensordot(factors, logits, 1))


def _first_network(
    problem: Problem, fold: Fold, most_cycles: int, rng: np.random.Generator
) -> tuple[Network, int]:
    """With the batches that it took. Cycles double in length, and go on while they help the held-out rows."""
    tuning, judge, network, loss, batches = problem.tuning, fold.choose, Network(problem), 1.0, 0
    for cycle in range(most_cycles):
        network.train(fold.fit, tuning.first_cycle_batches << cycle, rng)
        batches += tuning.first_cycle_batches << cycle
        losses = brier_losses(softmax(network.logits(judge.by_row[: len(judge)]).T), judge.classes)
        before, loss = loss, float(np.average(losses, weights=judge.weights))
        if min(before - loss, loss / 3) < tuning.least_cycle_gain:
            break
    return network, batches
