"""What each form of a model's C costs on a chip, by the real compiler, and the quickest form that fits."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dapgc.chips.catalog import CHIPS
from dapgc.chips.firmware import Firmware
from dapgc.chips.image import UnboundedError
from dapgc.chips.stream_costs import stream_footprint, window_bound
from dapgc.chips.tools import TooLargeError
from dapgc.emit.emit_options import MIXED, EmitOptions
from dapgc.emit.rendering import render
from dapgc.emit.stamp import write_files
from dapgc.lowering import lower
from dapgc.model import Build, Model

_PREFIX = "model"


class FormCosts:
    """Each form is compiled at most once, at `-Os`. Costs are those of the integer entry point.

    A stream's flash includes its reset, and its latency is that of one window.
    """

    def __init__(self, model: Model, chip: str, int_type: str, folder: Path) -> None:
        self._model, self._chip, self._int_type, self._folder = model, chip, int_type, folder
        self._compiled: dict[tuple[str, int], tuple[Firmware, int] | TooLargeError] = {}
        self._builds: dict[tuple[str, int], Build] = {}

    def flash(self, optimize: str, coded: int = 0) -> float:
        """Infinite if the chip cannot hold it."""
        with suppress(TooLargeError):
            return self._compile(optimize, coded)[1]
        return math.inf

    def build(self, optimize: str, coded: int = 0) -> Build:
        if (optimize, coded) not in self._builds:
            (firmware, flash), latency = self._compile(optimize, coded), None
            with suppress(UnboundedError):
                latency = self._latency(firmware)
            self._builds[optimize, coded] = Build(optimize, coded, flash, latency)
        return self._builds[optimize, coded]

    def quickest(self, max_flash: int | None) -> Build:
        """The form with the most code that fits, or the smallest if none does."""

        def fits(optimize: str, coded: int = 0) -> bool:
            return self.flash(optimize, coded) < (max_flash or math.inf) + 1

        if fits("speed"):
            return self.build("speed")
        if not fits("size"):
            return self.build(min("size", "speed", key=self.flash))
        fitting, too_many = 0, len(lower(self._model).vertices)
        while too_many - fitting > 1:
            middle = (fitting + too_many) // 2
            fitting, too_many = (middle, too_many) if fits(MIXED, middle) else (fitting, middle)
        return self.build(MIXED, fitting) if fitting else self.build("size")

    def _flash(self, firmware: Firmware) -> int:
        if self._model.stream:
            return stream_footprint(firmware, _PREFIX, "_int")[0]
        return firmware.footprint(f"{_PREFIX}_predict_int")[0]

    def _latency(self, firmware: Firmware) -> int:
        if self._model.stream:
            return window_bound(firmware, f"{_PREFIX}_push_int", self._model.stream).window
        return firmware.worst_case(f"{_PREFIX}_predict_int")

    def _compile(self, optimize: str, coded: int) -> tuple[Firmware, int]:
        if (optimize, coded) not in self._compiled:
            options = EmitOptions(optimize=optimize, int_type=self._int_type, chip=self._chip, coded=coded)
            folder = self._folder / f"{optimize}{coded}"
            paths = write_files(render(self._model, "c", options), folder)
            try:
                firmware = Firmware(
                    CHIPS[self._chip], [path for path in paths if path.suffix == ".c"], folder
                )
                self._compiled[optimize, coded] = firmware, self._flash(firmware)
            except TooLargeError as error:
                self._compiled[optimize, coded] = error
        if isinstance(compiled := self._compiled[optimize, coded], TooLargeError):
            raise compiled
        return compiled


@contextmanager
def form_costs(model: Model, chip: str, int_type: str) -> Iterator[FormCosts]:
    with tempfile.TemporaryDirectory(prefix="dapgc-") as folder:
        yield FormCosts(model, chip, int_type, Path(folder))
