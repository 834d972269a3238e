"""Made-up rows that lie between real ones."""

import numpy as np

from dapgc.search.kernel.accumulate import Codes
from dapgc.search.scales import Scales

NEIGHBOURS = 128
_FURTHEST_SHARE = 0.5
_JITTER = 0.1
_JITTER_ROWS = 64


def interpolate(own: Codes, pool: Codes, scales: Scales, rng: np.random.Generator) -> Codes:
    """Move each row part of the way to the nearest in `pool`, and jitter it. All are by (row, feature).

    A column with several features is taken whole from one row or the other, so that they stay consistent.
    """
    mixed, neighbours = own.astype(np.float32), pool.astype(np.float32)
    tops = scales.tops.astype(np.float32)
    weighted = neighbours / tops**2
    other = neighbours[((neighbours * weighted).sum(axis=1) - 2 * (mixed @ weighted.T)).argmin(axis=1)]
    shares = rng.random((len(own), 1), np.float32) * np.float32(_FURTHEST_SHARE)
    whole = scales.one_hot | (np.bincount(scales.columns)[scales.columns] > 1)
    if whole.any():
        swapped = (rng.random((len(own), scales.column_count), np.float32) < shares)[:, scales.columns]
        shares = np.where(whole, swapped, shares)
    other -= mixed
    other *= shares
    mixed += other
    # Drawing normal numbers would cost more than all the rest, so rows share a few patterns.
    jitter = rng.standard_normal((_JITTER_ROWS, scales.column_count), np.float32)[:, scales.columns]
    jitter *= (_JITTER * np.sqrt(scales.variances) * ~whole).astype(np.float32)
    mixed += (jitter + np.float32(0.5))[rng.integers(_JITTER_ROWS, size=len(own))]
    return mixed.clip(0, tops, out=mixed).astype(np.uint8)
