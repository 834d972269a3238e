"""Cross-compiling C and running one of its entry points on an emulated microcontroller."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dapgc.chips.catalog import Chip
from dapgc.chips.harness_data import ChipRun, distinct_rows, pack_rows, parse_output
from dapgc.chips.tools import RUNTIME, Command, TooLargeError, build, run_tool, support_flags

_HARNESS_STACK = 160
# With these, the linker drops whatever an entry point does not need.
SECTIONS = ("-ffunction-sections", "-fdata-sections")
_QEMU_OPTIONS = "-display none -monitor none -serial none -nic none -semihosting -icount shift=8"
_OUT_OF_RAM = "the model and one row do not fit the chip's RAM"


class Firmware:
    """Sources compiled for a chip in `folder`, with `-Os` unless `cflags` say otherwise."""

    def __init__(self, chip: Chip, sources: Sequence[Path], folder: Path, cflags: Sequence[str] = ()) -> None:
        chip.require_tools(to_run=False)
        self.chip, self.folder = chip, folder
        # avr-gcc refuses two -mmcu flags, so a default gives way to the user's value for the same option.
        given = {flag.partition("=")[0] for flag in cflags}
        self.flags = [*(flag for flag in chip.flags if flag.partition("=")[0] not in given), "-Os", *cflags]
        self.objects = [folder / f"{source.stem}.o" for source in sources]
        self._support: dict[tuple[str, ...], Path] = {}
        for source, target in zip(sources, self.objects, strict=True):
            self._compile(source, target, *SECTIONS)

    def footprint(self, *entries: str) -> tuple[int, int]:
        """Flash and static RAM bytes of `entries` and all that they need, library routines included."""
        text, data, bss = self._sizes(self._link_alone(*entries))
        return text + data, data + bss

    def worst_case(self, entry: str, known: Sequence[Mapping[int, int]] = ({},)) -> int:
        """A bound on the cost of `entry` for every input, or UnboundedError.

        `known` has, for each of its pointer arguments, the bytes behind it that are known, by offset.
        """
        from dapgc.chips.worst_case import worst_case

        return worst_case(self._link_alone(entry), known)

    def compile_support(self, name: str, defines: Mapping[str, object], *flags: str) -> Path:
        """Compile a file of the harness, once for each set of flags."""
        if (key := (name, *support_flags(defines), *flags)) not in self._support:
            target = self.folder / f"{Path(name).stem}.{len(self._support)}.o"
            self._compile(RUNTIME / name, target, *support_flags(defines), "-Os", "-fno-lto", *flags)
            self._support[key] = target
        return self._support[key]

    def run(
        self,
        entry: str,
        rows: NDArray,
        *,
        list_notes: bool = False,
        defines: Mapping[str, object] | None = None,
        starts: NDArray | None = None,
    ) -> ChipRun:
        """Call `int entry(const T *row)` on each row, where T follows the rows' dtype.

        With the `defines` of chip_stream.h the rows are samples, whose recordings begin at `starts`.
        """
        defines = {
            **(defines or {}),
            "CHIP_INPUT": "float" if rows.dtype == np.float32 else f"{rows.dtype}_t",
            "CHIP_SLOTS": rows.shape[1],
            "CHIP_ENTRY": entry,
            "CHIP_LIST": int(list_notes),
            "CHIP_MHZ": self.chip.megahertz,
        }
        harness = self.compile_support("chip_harness.c", defines)
        # Emulation is slow, so a repeated row runs once, unless it is a sample or its notes are listed.
        firsts, ranks = distinct_rows(rows) if starts is None and not list_notes else (slice(None), None)
        text = ""
        for packed in pack_rows(rows[firsts], self._room_for_rows(harness), starts):
            text += (output := self._emulate(harness, packed))
            if re.search(r"![0-9a-f]", output):
                raise TooLargeError(_OUT_OF_RAM)
            if not re.search(r"#[0-9a-f]", output):
                break
        return parse_output(text, ranks)

    def _compile(self, source: Path, target: Path, *flags: str) -> None:
        build([self.chip.compiler, *self.flags, *flags, "-c", source, "-o", target])

    def _link(self, objects: Command, *flags: str) -> Path:
        image = self.folder / "firmware.elf"
        if self.chip.board:
            flags += ("-nostartfiles", f"-Wl,--defsym=CHIP_FLASH={self.chip.flash_bytes}")
            flags += (f"-T{RUNTIME / 'chip_cortex.ld'}",)
        inputs = ["-xnone", *objects, *self.objects, "-lm"]
        build([self.chip.compiler, *self.flags, "-w", "-Wl,--gc-sections", *flags, *inputs, "-o", image])
        return image

    def _link_alone(self, *entries: str) -> Path:
        kept = (f"-Wl,--undefined={entry}" for entry in entries)
        return self._link([], "-nostartfiles", f"-Wl,--entry={entries[0]}", *kept)

    def _sizes(self, image: Path) -> list[int]:
        return [int(size) for size in build([f"{self.chip.triple}-size", image]).splitlines()[1].split()[:3]]

    def _link_with_rows(self, harness: Path, packed: bytes) -> Path:
        """An AVR has no files, so its rows are linked into flash, behind the code."""
        (self.folder / "rows.bin").write_bytes(packed)
        source, target = self.folder / "rows.s", self.folder / "rows.o"
        source.write_text(
            '.section .fini0, "ax"\n.global chip_rows\nchip_rows: .incbin "rows.bin"\n.balign 2\n'
        )
        self._compile(source, target, "-w", f"-Wa,-I{self.folder}", "-xassembler")
        return self._link([harness, target])

    def _room_for_rows(self, harness: Path) -> int | None:
        if self.chip.board:
            return None
        flash_end, ram_start, ram_end = _avr_memory((self.chip.compiler, *self.flags))
        text, data, bss = self._sizes(self._link_with_rows(harness, b""))
        if data + bss + _HARNESS_STACK > ram_end - ram_start:
            raise TooLargeError(_OUT_OF_RAM)
        return flash_end - text - data - 64

    def _emulate(self, harness: Path, packed: bytes) -> str:
        if self.chip.board:
            (self.folder / "rows.bin").write_bytes(packed)
            options = ["-M", *self.chip.board, *_QEMU_OPTIONS.split(), "-kernel"]
            image = self._link([harness])
        else:
            device = next(flag for flag in self.flags if flag.startswith("-mmcu=")).removeprefix("-mmcu=")
            options = ["-v", "-m", device, "-f", f"{self.chip.megahertz}000000"]
            image = self._link_with_rows(harness, packed)
        # After a crash simavr would wait for a debugger. With -v it says that it crashed.
        return run_tool([self.chip.emulator, *options, image], self.folder, stop_at="sadly_crashed")[1]


@cache
def _avr_memory(compiler: tuple[str, ...]) -> list[int]:
    """The end of flash, and the start and the end of RAM."""
    macros = build([*compiler, "-dM", "-E", "-w", "-xc", "-include", "avr/io.h", "-"])
    names = "FLASHEND", "RAMSTART", "RAMEND"
    return [int(re.findall(rf"define {name} +\(?(\w+)", macros)[0], 0) for name in names]
