"""Which rows fit a model, which choose it, and which only judge it."""

from dataclasses import dataclass

from dapgc.search.kernel.rows import Rows


@dataclass(frozen=True)
class Fold:
    fit: Rows
    choose: Rows


@dataclass(frozen=True)
class Split:
    """With one fold its graphs are the ones shipped, and `judge` gives the estimate.

    With several, each repeats the run on `final`, and their own held-out rows give the estimate.
    Either way the chosen graph is refined on `final`, which holds no row of `judge`.
    """

    folds: list[Fold]
    final: Rows
    judge: Rows | None
