"""Whether to learn from a column, leave it out, hold out rows by it, or ask."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dapgc.errors import DapgcError
from dapgc.limits import MAX_CATEGORIES
from dapgc.table import row_order
from dapgc.table.columns import Texts, values_or_codes
from dapgc.table.infer import looks
from dapgc.table.infer.association import disagreements, explained_share
from dapgc.table.spelling import listed, quoted

# Shares of the label's entropy. The first is worth about eight points of accuracy on even classes.
_INFORMATIVE, _DECISIVE, _NEARLY_ALL = 0.02, 0.5, 0.75
_FEWEST_ROWS_FOR_PROOF = 50
# A copy of the label may differ from it where one of the two was corrected.
_CORRECTED_SHARE = 0.004
_FEWEST_PLAIN_SUBJECTS = 10
# With more runs of each label, holding out whole runs shows whether a drift is all that there is.
_MOST_RUNS_TO_HIDE_A_DRIFT = 2


class Role(Enum):
    INPUT = auto()
    IGNORED = auto()
    GROUP = auto()
    AMBIGUOUS = auto()


class RoleChoice(NamedTuple):
    role: Role
    reason: str = ""


@dataclass(frozen=True)
class RoleChooser:
    """The labels and the other columns, against which each column is weighed."""

    classes: NDArray[np.int32]
    columns: Sequence[NDArray | Texts]

    def role_of(self, name: str, column: NDArray | Texts) -> RoleChoice:
        values = values_or_codes(column)
        present = values[np.isfinite(values)] if values.dtype.kind == "f" else values
        if not len(present):
            return RoleChoice(Role.IGNORED, "empty")
        if looks.names_subjects(name) and (found := self._as_subjects(name, column, present)):
            return found
        if plain := plain_reason(name, column if isinstance(column, Texts) else present):
            return RoleChoice(Role.IGNORED, plain)
        if isinstance(column, Texts):
            return self._of_texts(name, column)
        return self._of_numbers(name, values, present)

    def _of_texts(self, name: str, texts: Texts) -> RoleChoice:
        doubt, unrepeated = looks.doubtful_texts(name, texts), looks.unrepeated_texts(texts)
        if unrepeated:
            times = looks.as_times(texts)
            if times is not None and not row_order.rises(times) and self._share(times, False) >= _INFORMATIVE:
                return RoleChoice(Role.AMBIGUOUS, "holds times, which must be given in seconds to be numbers")
            return RoleChoice(Role.IGNORED, doubt or unrepeated)
        if doubt and not self._share(texts, True):
            return RoleChoice(Role.IGNORED, doubt)
        if self._spells_label(texts.codes, one_to_one=False):
            return RoleChoice(Role.AMBIGUOUS, "spells the label again")
        is_numbered = len(texts.values) <= MAX_CATEGORIES and looks.are_numbered_names(texts)
        if (
            is_numbered
            and not row_order.lies_in_blocks(texts.codes)
            and self._share(texts, True) >= _DECISIVE
        ):
            return RoleChoice(Role.AMBIGUOUS, "may name subjects or sessions")
        return self._by_blocks(texts, texts.codes, bool(doubt) or is_numbered)

    def _of_numbers(self, name: str, values: NDArray, present: NDArray) -> RoleChoice:
        is_missing = np.isnan(values) if len(present) < len(values) else None
        if is_missing is not None and self._spells_label(is_missing, one_to_one=True):
            return RoleChoice(Role.AMBIGUOUS, "is missing for one label and no other")
        if self._spells_label(values, one_to_one=True):
            return RoleChoice(Role.AMBIGUOUS, "spells the label again")
        doubt = looks.doubtful_numbers(name, present)
        pattern = ""
        if row_order.sweeps(present):
            pattern = "" if self._is_grid else "follows the order of the rows"
        elif looks.counts_rows(present) or (
            doubt == "id" and looks.are_serials(present) and not looks.could_be_readings(present)
        ):
            pattern = "looks like a serial number"
        if pattern or doubt:
            share = self._share(values, doubt == "id" and not pattern)
            if pattern and share >= _INFORMATIVE:
                return RoleChoice(Role.AMBIGUOUS, pattern)
            if doubt and (pattern or not share):
                return RoleChoice(Role.IGNORED, doubt)
        runs = self._few_long_runs if is_missing is None else None
        if runs and row_order.drifts(values, runs):
            # A label that comes back just when the value does is no accident of the order.
            too_much = _NEARLY_ALL if len(runs) > self.classes.max() + 1 else np.inf
            if _DECISIVE <= self._share(values, False) < too_much:
                return RoleChoice(Role.AMBIGUOUS, "drifts through the file")
        return self._by_blocks(values, present, bool(doubt))

    def _by_blocks(self, column: NDArray | Texts, present: NDArray, is_doubtful: bool) -> RoleChoice:
        least = _INFORMATIVE if is_doubtful else _DECISIVE
        if row_order.lies_in_blocks(present) and self._share(column, True) >= least and not self._is_grid:
            return RoleChoice(Role.AMBIGUOUS, "has each of its values in one stretch of rows")
        return RoleChoice(Role.INPUT)

    def _as_subjects(self, name: str, column: NDArray | Texts, present: NDArray) -> RoleChoice | None:
        """The name says that it tells people or sessions apart. None if its values say otherwise."""
        distinct, changes = len(np.unique(present)), row_order.changes(present)
        in_runs = changes < len(present) // 10
        counts_up = np.count_nonzero(np.diff(present.astype(np.float64)) == 1) > 0.8 * len(present)
        if distinct < 3 - in_runs or not looks.are_whole(present) or 10 * distinct > 9 * len(present):
            return None
        if counts_up and not looks.names_people(name):
            return None
        are_numbered = not isinstance(column, Texts) or column.present[0].str.contains(r"\d").all()
        if looks.numbers_subjects(name) or (in_runs and are_numbered) or not self._share(column, True):
            return RoleChoice(Role.GROUP)
        if are_numbered and distinct >= _FEWEST_PLAIN_SUBJECTS and not self._is_a_quantity(column):
            return RoleChoice(Role.GROUP)
        return RoleChoice(Role.AMBIGUOUS, "may name subjects or sessions")

    def _is_a_quantity(self, column: NDArray | Texts) -> bool:
        """Whether its size alone, in quarters, tells the label. The numbers of subjects have no size."""
        if isinstance(column, Texts):
            return False
        quarters = np.digitize(column, np.nanquantile(column, [0.25, 0.5, 0.75]))
        return explained_share(quarters, False, self.classes, ()) >= _DECISIVE

    def _share(self, column: NDArray | Texts, are_codes: bool) -> float:
        others = [values_or_codes(other) for other in self.columns if other is not column]
        return explained_share(values_or_codes(column), are_codes, self.classes, others)

    def _spells_label(self, values: NDArray, one_to_one: bool) -> bool:
        """Unless `one_to_one`, it is enough to fix the label without exception, as a subtype does."""
        allowed = int(_CORRECTED_SHARE * len(values))
        # Counting changes from row to row rules out most columns without a sort.
        surplus = row_order.changes(values) - self._label_changes
        if len(values) < _FEWEST_ROWS_FOR_PROOF or (abs(surplus) if one_to_one else -surplus) > 2 * allowed:
            return False
        levels, codes = np.unique(values, return_inverse=True)
        counts = np.bincount(self.classes)
        if len(levels) <= np.count_nonzero(counts) + 1 and disagreements(self.classes, codes) <= allowed:
            return disagreements(codes, self.classes) <= min(allowed, (len(values) - counts.max()) // 20)
        recur = len(levels) <= min(len(values) // 5, MAX_CATEGORIES)
        return not one_to_one and recur and not disagreements(codes, self.classes)

    @cached_property
    def _is_grid(self) -> bool:
        """Whether the file holds every combination of the columns' values, equally often."""
        counts = row_order.combination_counts([values_or_codes(column) for column in self.columns])
        return counts is not None and not np.ptp(counts)

    @cached_property
    def _label_changes(self) -> int:
        return row_order.changes(self.classes)

    @cached_property
    def _few_long_runs(self) -> list[NDArray[np.intp]] | None:
        """The rows of each run of one label, in the file's order, if a few runs make up the file."""
        runs = row_order.label_runs(self.classes)
        sizes = np.bincount(runs)
        long = np.flatnonzero(sizes >= _FEWEST_ROWS_FOR_PROOF)
        most = _MOST_RUNS_TO_HIDE_A_DRIFT * (self.classes.max() + 1)
        if not 2 <= len(long) <= most or sizes[long].sum() < 0.8 * len(runs):
            return None
        return sorted((np.flatnonzero(runs == run) for run in long), key=lambda rows: rows[0])


def plain_reason(name: str, column: NDArray | Texts) -> str | None:
    """Why a column is never learned from, whatever the labels. Numbers must be finite."""
    if isinstance(column, Texts):
        return looks.plain_texts(name, column)
    return looks.plain_numbers(name, column) if row_order.changes(column) else None


def ambiguity_error(
    doubts: list[tuple[str, NDArray | Texts, str]], as_flags: bool, guessed_target: str | None
) -> DapgcError:
    """One line for the first of some (name, column, reason), with the option for each reading."""
    name, column, reason = doubts[0]

    def option(word: str) -> str:
        if as_flags:
            return (
                f"--{word}={shlex.quote(name)}" if name.startswith("-") else f"--{word} {shlex.quote(name)}"
            )
        return f"groups=X[{name!r}]" if word == "group" else f"{word}=[{name!r}]"

    if not isinstance(column, Texts) or not looks.unrepeated_texts(column):
        keep = "categorical" if isinstance(column, Texts) else "numeric"
        readings = [f"{option(keep)} if it will tell as much about new rows", f"{option('drop')} if not"]
    else:
        readings = [f"rewrite it, or use {option('drop')}"]
    if looks.names_subjects(name) or row_order.lies_in_blocks(values_or_codes(column)):
        readings.append(f"or {option('group')} if it tells recordings apart")
    others = f"; {listed([other for other, _, _ in doubts[1:]], 4)} must be settled too" if doubts[1:] else ""
    if guessed_target:
        others += f"; or use --target if the labels are not in the last column, {quoted(guessed_target)}"
    return DapgcError(
        f"column {quoted(name)} predicts the label, but {reason}: {', '.join(readings)}{others}"
    )
