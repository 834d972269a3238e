"""A table's rows as the search takes them: encoded on demand, and split."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dapgc.encoding import encode_table
from dapgc.model.arrays import Positions
from dapgc.model.features import Feature
from dapgc.model.schema import Schema
from dapgc.search.folds import Fold, Split
from dapgc.search.kernel.accumulate import pad
from dapgc.search.kernel.rows import Rows, thin_out
from dapgc.table.types import Table
from dapgc.training.splits import Splitter
from dapgc.training.windowing import WindowTable

# A graph of some kilobytes gains nothing from more.
_MOST_ROWS, _MOST_CELLS = 400_000, 200_000_000


@dataclass(frozen=True)
class EncodedTable:
    table: Table
    weights: NDArray[np.float32]
    schema: Schema
    features: tuple[Feature, ...]

    def rows(self, chosen: Positions | None = None, boosts: NDArray | float = 1.0) -> Rows:
        codes = pad(encode_table(self.schema, self.features, self.table, chosen))
        which = slice(None) if chosen is None else chosen
        return Rows(codes, self.table.classes[which], self.weights[which] * boosts)

    def affordable(self, rows: Positions, rng: np.random.Generator) -> tuple[Positions, NDArray[np.float32]]:
        """These rows or a sample of them, and the factor on each one's weight."""
        most = min(_MOST_ROWS, _MOST_CELLS // max(1, len(self.features)))
        if len(rows) <= most:
            return rows, np.ones(len(rows), np.float32)
        chosen, boosts = thin_out(self.table.classes[rows], most, rng)
        return rows[chosen], boosts / boosts.mean()


def split_rows(
    source: EncodedTable, validation: EncodedTable | None, sets_a_point: bool, rng: np.random.Generator
) -> tuple[Split, str]:
    """The split, and the words that tell the user where the estimate comes from.

    A run that `sets_a_point` needs all the held-out rows for that, and fits none of them.
    """
    also = ", which also set the operating point" * sets_a_point
    everything = np.arange(len(source.table))
    if validation is not None:
        fit = source.rows(*source.affordable(everything, rng))
        if sets_a_point:
            return Split([Fold(fit, validation.rows())], fit, None), f"the validation table{also}"
        choose, judge = map(validation.rows, Splitter.of(validation.table, rng).halves())
        return Split(
            [Fold(fit, choose)], fit, judge
        ), "the half of the validation table that did not choose the model"
    splitter = Splitter.of(source.table, rng)
    manner = splitter.manner + also + (source.table.caveat if isinstance(source.table, WindowTable) else "")
    # One huge group can leave a part empty.
    if splitter.has_rows_to_spare and all(map(len, parts := splitter.hold_out(rng))):
        fitting, choosing, judging = parts
        fitting, boosts = source.affordable(fitting, rng)
        if sets_a_point:
            fit, held_out = source.rows(fitting, boosts), source.rows(np.append(choosing, judging))
            return Split([Fold(fit, held_out)], fit, None), f"held out from fitting the model{manner}"
        final = source.rows(
            np.append(fitting, choosing), np.append(boosts, np.ones(len(choosing), np.float32))
        )
        fold = Fold(*map(final.take, np.split(np.arange(len(final)), [len(fitting)])))
        words = f"held out from both fitting and choosing the model{manner}"
        return Split([fold], final, source.rows(judging)), words
    chosen, boosts = source.affordable(everything, rng)
    final = source.rows(chosen, boosts)
    folds = [
        Fold(*(final.take(np.flatnonzero(np.isin(chosen, part))) for part in fold))
        for fold in splitter.folds(splitter.fold_count)
    ]
    return Split(folds, final, None), f"{len(folds)}-fold cross-validation of the search{manner}"
