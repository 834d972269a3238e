"""What stays fixed through a default search, and the rows and ridge that each climb gets."""

from dataclasses import dataclass

import numpy as np

from dapgc.search.control import Control
from dapgc.search.kernel.rows import Rows
from dapgc.search.local_search import LocalSearch, Measure
from dapgc.search.scales import Scales
from dapgc.search.teacher.ensemble import Teacher

_ROWS_PER_BYTE = 25
_FEWEST_ROWS = 3000
_FEWEST_ERRORS = 200
_MOST_LESSON_ROWS_PER_REAL_ROW = 12
_MOST_LESSON_ROWS, _MOST_LESSON_CELLS = 160_000, 100_000_000
# The more columns a node may read, the more ways it has to fit noise.
_MARGIN, _MARGIN_GROWTH_WITH_COLUMNS = 2.5e-6, 1.5
# Below this error the labels count as clean, and the ridge narrows with it.
_CLEAN_ERROR, _NARROWEST_SHARE = 0.02, 0.01


@dataclass(frozen=True)
class Problem:
    """`measure` gives a graph's exact bytes."""

    scales: Scales
    classes: int
    measure: Measure
    max_bytes: int | None
    max_instructions: int | None
    control: Control

    def climb(
        self, real: Rows, budget: float, teacher: Teacher | None, error: float, rng: np.random.Generator
    ) -> LocalSearch:
        """A small graph needs few rows, unless it is so seldom wrong that few would show no mistakes."""
        count = max(_FEWEST_ROWS, round(_ROWS_PER_BYTE * budget))
        ridge = _MARGIN * self.scales.column_count**_MARGIN_GROWTH_WITH_COLUMNS
        if teacher:
            most = min(
                _MOST_LESSON_ROWS_PER_REAL_ROW * len(real),
                _MOST_LESSON_ROWS,
                _MOST_LESSON_CELLS // len(real.codes),
            )
            rows = teacher.transfer_set(real, min(count, most), self.scales, self.control, rng)
        else:
            ridge *= float(np.clip(error / _CLEAN_ERROR, _NARROWEST_SHARE, 1))
            rows = real.thin(max(count, round(_FEWEST_ERRORS / max(error, 1 / len(real)))), rng)
        return LocalSearch(
            rows, real, self.scales, ridge, self.measure, self.max_instructions, self.control, rng
        )
