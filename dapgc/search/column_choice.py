"""Choosing the few columns that a model may read, by how well near rows in them vote for each row's class.

A vote sees any shape of boundary, and what a column adds to the others. A ranking of single columns does not.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dapgc.model.ops import ONE
from dapgc.search.control import Control
from dapgc.search.fit.interactions import strongest_pair
from dapgc.search.kernel.rows import Floats, Rows
from dapgc.search.probabilities import brier_losses
from dapgc.search.scales import Scales
from dapgc.search.tuning import Tuning

# The columns that a feature needs.
Needs = frozenset[int]
# The width of the kernel along each of some columns.
Widths = dict[Needs, float]

# Keeps exponentials clear of subnormal numbers.
_FURTHEST = 40
_STRETCHES = 3


class _Trial(NamedTuple):
    loss: float
    widths: Widths

    @property
    def columns(self) -> Needs:
        return Needs().union(*self.widths)


def _best(trials: Iterable[_Trial]) -> _Trial:
    return min(trials, key=lambda trial: trial.loss)


def _axes(rows: Rows, needs: Sequence[Needs], scales: Scales) -> dict[Needs, Floats]:
    """In standard deviations. A column's windows add up to one axis, and a test has its own."""
    members: dict[Needs, dict[tuple[int, int], list[int]]] = {}
    for feature, own in enumerate(needs):
        key = int(scales.columns[feature]), feature if scales.one_hot[feature] else -1
        members.setdefault(own, {}).setdefault(key, []).append(feature)

    def axis(features: list[int]) -> Floats:
        levels = rows.codes[features, : len(rows)].sum(axis=0, dtype=np.float32)
        return (levels - levels.mean()) / (ONE if scales.one_hot[features[0]] else levels.std() + 1e-6)

    return {
        own: np.column_stack([*map(axis, by_key.values())]) / len({column for column, _ in by_key}) ** 0.5
        for own, by_key in members.items()
    }


class _Vote:
    """A sample of rows, judged by another. Neighbours in the table may be alike, so they do not vote."""

    def __init__(
        self, rows: Rows, axes: dict[Needs, Floats], tuning: Tuning, rng: np.random.Generator
    ) -> None:
        counts, ranks = np.bincount(rows.classes), np.empty(len(rows), np.intp)
        ranks[rows.classes.argsort(kind="stable")] = range(len(rows))
        stretches = (ranks - (counts.cumsum() - counts)[rows.classes]) * _STRETCHES // counts[rows.classes]
        self._judged, self._voting = (rows.draw(min(count, len(rows)), rng) for count in tuning.column_rows)
        self._axes, self._classes, self._step = axes, rows.classes[self._judged], tuning.width_step
        self._ballots = np.eye(len(counts), dtype=np.float32)[rows.classes[self._voting]]
        self._prior = self._ballots.mean(axis=0) * np.float32(tuning.column_prior_votes)
        self._barred = (stretches[self._judged][:, None] == stretches[self._voting]) * np.float32(1e6)

    def loss(self, widths: Widths) -> float:
        judged, voting = (
            np.hstack(
                [
                    np.ones((len(some), 1), np.float32),
                    *(self._axes[own][some] / w for own, w in widths.items()),
                ]
            )
            for some in (self._judged, self._voting)
        )
        # Less half the squared distance, but for a term that is the same for all of a row's votes.
        voting[:, 0] = np.square(voting).sum(axis=1) / -2
        votes = judged @ voting.T
        votes -= self._barred
        votes -= votes.max(axis=1, keepdims=True)
        totals = np.exp(np.maximum(votes, -_FURTHEST, out=votes), out=votes) @ self._ballots + self._prior
        return float(brier_losses(totals.T / totals.sum(axis=1), self._classes).mean())

    def tuned(self, widths: Widths) -> _Trial:
        """With all the widths a little narrower or wider, if that is better."""
        scaled = ({own: w * self._step**power for own, w in widths.items()} for power in (0, -1, 1))
        return _best(_Trial(self.loss(each), each) for each in scaled)


def choose_columns(
    rows: Rows,
    needs: Sequence[Needs],
    scales: Scales,
    most: int,
    control: Control,
    tuning: Tuning,
    rng: np.random.Generator,
) -> NDArray[np.bool_]:
    """Which features remain. Columns enter one by one and are exchanged, and the best sets meet again."""
    rows = rows.thin(tuning.column_rows[1] * tuning.final_column_votes, rng)
    axes, sample = _axes(rows, needs, scales), rows.draw(min(tuning.screen_rows, len(rows)), rng)
    is_commonest = rows.classes[sample] == np.bincount(rows.classes).argmax()
    # Two columns that matter only together must enter together.
    if pair := strongest_pair(rows.by_row[sample, : tuning.screen_features], is_commonest, control):
        first, second = (needs[feature] for feature in pair)
        axes.setdefault(first | second, np.hstack([axes[first], axes[second]]))
    vote, gains = _Vote(rows, axes, tuning, rng), dict.fromkeys(axes, np.inf)
    full: dict[Needs, _Trial] = {}

    def added(widths: Widths, own: Needs) -> _Trial:
        trials = (widths | {own: width} for width in tuning.column_widths)
        return _best(_Trial(vote.loss(each), each) for each in trials)

    def fill(widths: Widths) -> None:
        """Add whatever gains most for each column that it adds, until there is no room."""
        now, trials = vote.tuned(widths), []
        while rivals := [own for own in gains if len(now.columns) < len(now.columns | own) <= most]:
            untried = sum(gains[own] == np.inf for own in rivals)
            rivals = sorted(rivals, key=gains.__getitem__)[-max(tuning.columns_to_try_again, untried) :]
            trials = control.map(partial(added, now.widths), rivals)
            for own, trial in zip(rivals, trials, strict=True):
                gains[own] = (now.loss - trial.loss) / len(own - now.columns)
            now = vote.tuned(trials[int(np.argmax([gains[own] for own in rivals]))].widths)
        for trial in (now, *(each for each in trials if len(each.columns) == most)):
            full[trial.columns] = _best([trial, full.get(trial.columns, trial)])

    def ranked() -> list[Widths]:
        return [trial.widths for trial in sorted(full.values(), key=lambda trial: trial.loss)]

    # Each exchange leaves one column out of the best set from which that has not been tried.
    starts: list[Widths] = [{}]
    for _ in range(tuning.column_exchanges if most <= tuning.most_columns_to_exchange else 1):
        fill(starts[-1])
        parts = ({own: each[own] for own in each if own != left} for each in ranked() for left in each)
        if (start := next((p for p in parts if all(p.keys() != s.keys() for s in starts)), None)) is None:
            break
        starts.append(start)
    finalists = ranked()[: tuning.column_finalists]
    votes = (_Vote(rows, axes, tuning, rng) for _ in range(-(-len(rows) // tuning.column_rows[1])))
    losses = np.sum([[trial.loss for trial in control.map(each.tuned, finalists)] for each in votes], axis=0)
    taken = Needs().union(*finalists[int(losses.argmin())])
    return np.array([own <= taken for own in needs])
