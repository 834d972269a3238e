"""Keeping a search to the features that a limit allows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dapgc.search.folds import Fold, Split
from dapgc.search.kernel.accumulate import pad
from dapgc.search.kernel.rows import Rows


def narrowed(split: Split, allowed: Callable[[Rows], NDArray[np.bool_]]) -> tuple[list[int], Split]:
    """The features that any fold allows, and the rows with only those. A fold's others are 0 in it.

    Each fold chooses on the rows that it fits, so its held-out rows judge that choice too.
    """
    masks = [allowed(fold.fit) for fold in split.folds]
    masks.append(allowed(split.final) if len(masks) > 1 else masks[0])
    kept = np.flatnonzero(np.any(masks, axis=0))

    def cut(rows: Rows, mask: NDArray[np.bool_]) -> Rows:
        return replace(rows, codes=pad(rows.codes[kept, : len(rows)] * mask[kept, None]))

    folds = [
        Fold(cut(fold.fit, mask), cut(fold.choose, mask))
        for fold, mask in zip(split.folds, masks, strict=False)
    ]
    judge = None if split.judge is None else cut(split.judge, masks[-1])
    return kept.tolist(), Split(folds, cut(split.final, masks[-1]), judge)
