"""Whether a row holds names or data, judged by the rows below it."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from dapgc.model.schema import Schema
from dapgc.table.infer.target import TARGET_NAMES
from dapgc.table.spelling import MISSING_NUMBER_MARKS, PLAIN_NUMBER, fold, looks_like_number
from dapgc.table.types import ReadOptions

Row = Sequence[str]


def filled(cells: Row) -> int:
    return len(cells) - cells.count("")


class RowJudge:
    """Counts the values of the fields that are `numeric`, and of those whose words are `repeated`."""

    def __init__(self, top: Row, below: list[Row], width: int, options: ReadOptions, schema: Schema | None):
        rows = [cells for cells in below if len(cells) == width]
        if 10 * rows.count(top) <= len(rows):
            # Where files were joined, the header comes again.
            rows = [cells for cells in rows if cells != top]
        names = [schema.target, *(slot.name for slot in schema.slots)] if schema else []
        self.known_names = set(map(fold, [*TARGET_NAMES, options.target or "", *names]))
        self.marks = MISSING_NUMBER_MARKS | set(map(fold, options.missing))
        self.width, self.is_alone = width, not rows
        self.numeric: dict[int, Counter[str]] = {}
        self.repeated: dict[int, Counter[str]] = {}
        for field, cells in enumerate(zip(*rows, strict=True)):
            counts = Counter(
                {cell: n for cell, n in Counter(cells).items() if cell.lower() not in self.marks}
            )
            numbers = sum(count for cell, count in counts.items() if looks_like_number(cell))
            if counts and 2 * numbers >= counts.total():
                self.numeric[field] = counts
            elif counts and 2 * len(counts) <= counts.total():
                self.repeated[field] = counts

    def is_header(self, cells: Row) -> bool:
        words = [cell for cell in cells if cell and not looks_like_number(cell)]
        has_known_name = not self.known_names.isdisjoint(map(fold, words)) and not self.recurring(cells)
        if has_known_name or len(cells) < self.width:
            return True
        if self.is_alone:
            return len(words) == filled(cells)
        if over_numbers := self._over_numbers(cells):
            misfits = over_numbers.count(False)
            return 2 * misfits > len(over_numbers) or self._numbers_are_names(cells, misfits > 0)
        # Only words are left to go by, and names are not among their columns' values.
        has_numbers = len(words) < filled(cells) and bool(self.numeric)
        return bool(words) and not has_numbers and 2 * self.recurring(cells) <= len(self.repeated)

    def _numbers_are_names(self, cells: Row, has_word: bool) -> bool:
        """Names that are numbers, such as wavelengths or pandas' 0, 1, 2, come in order."""
        if not has_word and all(cells[field] in counts for field, counts in self.numeric.items()):
            return False
        values = [float(cell) for cell in cells if PLAIN_NUMBER.fullmatch(cell)]
        if len(values) > 2 and values == list(range(filled(cells))):
            return True
        ordered = all(a < b for a, b in pairwise(values)) or all(a > b for a, b in pairwise(values))
        has_title = has_word or (len(values) > 2 and any(cells[field] for field in self.repeated))
        return ordered and has_title and not self.recurring(cells)

    def is_heading(self, cells: Row) -> bool:
        """Whether a row among those below has words over the numbers, and nothing that data rows have."""
        over_numbers = self._over_numbers(cells)
        return len(over_numbers) > 1 and not any(over_numbers) and not self.recurring(cells, times=2)

    def is_data(self, cells: Row) -> bool:
        return len(cells) == self.width and (any(self._over_numbers(cells)) or self.recurring(cells) > 0)

    def recurring(self, cells: Row, times: int = 1) -> int:
        return sum(counts[cells[at]] >= times for at, counts in self.repeated.items() if at < len(cells))

    def _over_numbers(self, cells: Row) -> list[bool]:
        """For each cell with a value in a numeric field, whether it is a number."""
        cells = [cell for field, cell in enumerate(cells) if field in self.numeric]
        return [looks_like_number(cell) for cell in cells if cell.lower() not in self.marks]
