"""Where a log of samples falls apart into recordings."""

from msgspec import Struct


class Breaks(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What a later read needs to cut a log as training did. A new file or a blank line always cuts it.

    A recording starts where one of the `columns` changes, and where the `clock` column moves by more than
    `max_step` in either direction. `step` is the usual time between samples. Both are in the clock's own
    unit, or in seconds if it is text. A later log need not have any of these columns.
    """

    columns: tuple[str, ...] = ()
    clock: str | None = None
    step: float = 0.0
    max_step: float = 0.0
