"""A first sketch for many classes: a tree that halves them, so that paths start short."""

import numpy as np
from numpy.typing import NDArray

from dapgc.search.grow import fit_linear
from dapgc.search.moves import Setting
from dapgc.search.sketch import Draft, Sketch, tidy
from dapgc.search.stakes import Stakes
from dapgc.search.wiring import path_lengths


def outline(start: Sketch, setting: Setting, rng: np.random.Generator) -> Sketch:
    """One leaf for each class, with alike classes close together, or `start` if that is too deep."""
    rows, classes = setting.rows, start.classes
    totals = np.bincount(rows.classes, rows.weights, classes)
    present = np.flatnonzero(totals)
    means = np.zeros((classes, len(rows.codes)))
    for label in present:
        means[label] = rows.by_row[: len(rows)][rows.classes == label].mean(axis=0) / setting.costs.tops
    nodes: list[Draft] = []

    def build(labels: NDArray[np.intp]) -> int:
        if len(labels) == 1:
            return int(labels[0])
        setting.control.check()
        low, high = _halve(labels, means[labels])
        below, above = build(low), build(high)
        members = np.flatnonzero(np.isin(rows.classes, labels)).astype(np.uint32)
        gains = (
            np.where(np.isin(rows.classes[members], high), 1, -1).astype(np.float32) * rows.weights[members]
        )
        tilts = ((1 + setting.bend) ** np.sign(gains)).astype(np.float32)
        node = fit_linear(
            below, above, Stakes(members, gains, tilts), setting, setting.most_steps(0, classes), rng
        ).node
        if not len(node.steps):
            return below if totals[low].sum() >= totals[high].sum() else above
        nodes.append(node)
        return classes + len(nodes) - 1

    sketch = tidy(classes, build(present), nodes)
    return sketch if path_lengths(sketch)[1][sketch.root] <= (setting.longest or np.inf) else start


def _halve(labels: NDArray[np.intp], means: NDArray) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Cut along the means' main axis, at the widest gap near the middle."""
    centred = means - means.mean(axis=0)
    positions = np.linalg.eigh(centred @ centred.T)[1][:, -1]
    order = positions.argsort(kind="stable")
    sizes = np.arange(1, len(labels))
    cut = 1 + int((np.diff(positions[order]) * (sizes * sizes[::-1]) ** 2.0).argmax())
    return labels[order[:cut]], labels[order[cut:]]
