"""Random rows of levels, and random changes to them."""

import numpy as np
from numpy.typing import NDArray


class RandomLevels:
    """Rows are (variables, rows), and each variable has its entry of `counts` levels."""

    def __init__(self, counts: NDArray[np.intp], rng: np.random.Generator) -> None:
        self.counts, self.rng = counts, rng

    def rows(self, count: int) -> NDArray[np.int16]:
        """Rows differ in how many variables they push to each end, as real ones do."""
        shape = len(self.counts), count
        stretch = self.rng.choice([1, 1, 1.5, 3, 8], count)
        shares = self.rng.random(shape, np.float32) * stretch - self.rng.random(count) * (stretch - 1)
        return (np.clip(shares, 0, 0.9999) * self.counts[:, None]).astype(np.int16)

    def children(self, parents: NDArray[np.int16], pools: list[NDArray], children: int) -> NDArray[np.int16]:
        """`children` copies of each parent, each moved in a few variables of its parent's pool."""
        rows = np.repeat(parents, children, axis=1)
        sizes = np.array([len(pool) for pool in pools])
        starts, choices = np.cumsum(sizes) - sizes, np.concatenate(pools)
        lanes = np.arange(rows.shape[1])
        while len(lanes) > rows.shape[1] // 16:
            owners = lanes // children
            variables = choices[starts[owners] + self.rng.integers(sizes[owners])]
            counts = self.counts[variables]
            steps = ((counts + 1.0) ** self.rng.random(len(lanes))).astype(np.intp)
            steps *= self.rng.choice([-1, 1], len(lanes))
            moved = np.clip(rows[variables, lanes] + steps, 0, counts - 1)
            jumps = self.rng.random(len(lanes)) < 0.1
            rows[variables, lanes] = np.where(jumps, self.rng.integers(counts), moved)
            lanes = lanes[self.rng.random(len(lanes)) < 0.6]
        return rows
