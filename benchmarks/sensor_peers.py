"""The usual recipe for a sensor log: float features of each window, and a forest or a linear model."""

from itertools import combinations, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import THREADS
from dapgc.model.schema import Kind
from dapgc.table import Table

_BANDS = 16


def cut(log: Table, window: int, hop: int) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """Windows by (window, sample, channel), and their classes."""
    assert log.recordings is not None
    samples = log.rows()[:, [slot.kind is Kind.NUMBER for slot in log.schema.slots]]
    edges = [0, *np.flatnonzero(np.diff(log.recordings) | np.diff(log.classes)) + 1, len(log)]
    firsts = np.concatenate([np.arange(start, stop - window + 1, hop) for start, stop in pairwise(edges)])
    return samples[firsts[:, None] + np.arange(window)], log.classes[firsts]


def usual_features(windows: NDArray[np.float32]) -> NDArray[np.float32]:
    """Moments, quartiles and 16 log bands of each channel, and the correlation of each pair."""
    x = np.ascontiguousarray(windows.transpose(0, 2, 1))
    centred = x - (means := x.mean(axis=2, keepdims=True))
    scaled = centred / (deviations := centred.std(axis=2, keepdims=True) + np.float32(1e-3))
    squares = scaled * scaled
    moments = [(squares * other).mean(axis=2, keepdims=True) for other in (scaled, squares)]
    quartiles = np.sort(x)[..., (x.shape[2] - 1) * np.arange(5) // 4]
    power = np.square(np.abs(np.fft.rfft(centred)[..., 1:]))
    bands = np.log1p(np.add.reduceat(power, power.shape[2] * np.arange(_BANDS) // _BANDS, axis=2))
    own = np.concatenate([means, deviations, *moments, quartiles, bands], axis=2).reshape(len(x), -1)
    pairs = [(scaled[:, a] * scaled[:, b]).mean(axis=1) for a, b in combinations(range(x.shape[1]), 2)]
    return np.column_stack([own, *pairs]).astype(np.float32)


def forest(trees: int = 100, leaves: int | None = None) -> Any:
    return RandomForestClassifier(trees, max_leaf_nodes=leaves, random_state=0, n_jobs=THREADS)


def linear() -> Any:
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=300))


def c_source(fitted: Any, window: int, channels: int) -> str:
    """The features in plain C, and emlearn's code for the forest."""
    from benchmarks.emitted_sources import emlearn

    cosines = ", ".join(f"{np.cos(2 * np.pi * step / window):.8f}f" for step in range(window))
    count = fitted.n_features_in_
    return "\n".join(
        [
            emlearn.convert(fitted, method="inline", dtype="float").save(name="forest", include_proba=False),
            f"#define WINDOW {window}\n#define CHANNELS {channels}",
            f"static const float cosines[] = {{{cosines}}};",
            Path(__file__).with_name("usual_features.c").read_text(),
            f"int peer_predict(const int16_t *window) {{ float features[{count}];",
            f"    usual_features(window, features); return forest_predict(features, {count}); }}",
        ]
    )
