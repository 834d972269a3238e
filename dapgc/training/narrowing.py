"""Keeping a search to the features that its limits allow, and to the measures that pay."""

import math
from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from dapgc.errors import DapgcError
from dapgc.model.arrays import Positions
from dapgc.model.features import Feature
from dapgc.model.measures import window_instructions
from dapgc.options import TrainOptions
from dapgc.search.column_choice import choose_columns
from dapgc.search.control import Control
from dapgc.search.folds import Fold, Split
from dapgc.search.kernel.accumulate import pad
from dapgc.search.kernel.rows import Rows
from dapgc.search.measure_choice import choose_measures
from dapgc.search.scales import Scales
from dapgc.search.tuning import Tuning
from dapgc.training.encoded import EncodedTable
from dapgc.training.windowing import stream_of

_PATH_LIMITS = "max_instructions", "max_mean_instructions"
Mask = NDArray[np.bool_]


class NoMeasureFits(DapgcError):
    def __init__(self, least: int) -> None:
        super().__init__(least)
        self.least = least

    def __str__(self) -> str:
        return f"no measure of a window fits the limit on instructions, which must be {self.least:,} or more"


def within_limits(
    source: EncodedTable,
    split: Split,
    options: TrainOptions,
    control: Control,
    tuning: Tuning,
    rng: np.random.Generator,
) -> tuple[tuple[Feature, ...], Split, TrainOptions]:
    """The features that the search may read, the rows with only those, and the limits that are left to it."""
    features, needs = source.features, [frozenset(feature.slots) for feature in source.features]
    if features and (stream := stream_of(source.table)):
        measures = [stream.measures[feature.slot] for feature in features]
        limits = {name: limit for name in _PATH_LIMITS if (limit := getattr(options, name))}
        budget = min(limits.values(), default=math.inf) * (1 - tuning.graph_share_of_path)
        choice = measures, stream, options.max_columns, budget, tuning
        sets = [rows.thin(tuning.measure_rows, rng) for rows in _choosing_rows(split)]
        with control.unstoppable():
            masks = control.map(lambda rows: choose_measures(rows, *choice), sets)
        if not all(mask.any() for mask in masks):
            least = min(window_instructions([each], stream.window, stream.hop) for each in measures)
            raise NoMeasureFits(math.ceil(least / (1 - tuning.graph_share_of_path)))
        spent = max(
            window_instructions(compress(measures, mask), stream.window, stream.hop) for mask in masks
        )
        options = replace(options, **{name: limit - spent for name, limit in limits.items()})
    elif options.max_columns and len(frozenset().union(*needs)) > options.max_columns:
        settings = needs, Scales.of(features, split.final), options.max_columns, control, tuning, rng
        masks = [choose_columns(rows, *settings) for rows in _choosing_rows(split)]
    else:
        return features, split, options
    kept = np.any(masks, axis=0)
    return tuple(compress(features, kept)), _narrowed(split, masks, np.flatnonzero(kept)), options


def _choosing_rows(split: Split) -> list[Rows]:
    """Those that each fold fits, so that its choice is judged too. The last set's serves the final rows."""
    return [fold.fit for fold in split.folds] + [split.final] * (len(split.folds) > 1)


def _narrowed(split: Split, masks: list[Mask], kept: Positions) -> Split:
    """In each fold, the features that only others allow are 0."""

    def cut(rows: Rows, mask: Mask) -> Rows:
        return replace(rows, codes=pad(rows.codes[kept, : len(rows)] * mask[kept, None]))

    folds = [
        Fold(cut(fold.fit, mask), cut(fold.choose, mask))
        for fold, mask in zip(split.folds, masks, strict=False)
    ]
    judge = None if split.judge is None else cut(split.judge, masks[-1])
    return Split(folds, cut(split.final, masks[-1]), judge)
