"""The chips that dapgc builds for, with their compilers and emulators."""

import shutil
from dataclasses import dataclass

from dapgc.errors import DapgcError
from dapgc.limits import LATENCY_UNITS


@dataclass(frozen=True)
class Chip:
    """`board` is the emulator's machine and its options. On AVR it follows the `-mmcu` flag instead."""

    name: str
    triple: str
    flags: tuple[str, ...]
    emulator: str
    packages: str
    board: tuple[str, ...] = ()
    megahertz: int = 16
    flash_bytes: int = 0

    @property
    def cost_unit(self) -> str:
        return LATENCY_UNITS[self.name]

    @property
    def compiler(self) -> str:
        return f"{self.triple}-gcc"

    def require_tools(self, *, to_run: bool = True) -> None:
        tools = (self.compiler, self.emulator) if to_run else (self.compiler,)
        absent = [tool for tool in tools if not shutil.which(tool)]
        if absent:
            raise DapgcError(
                f"{self.name} needs {' and '.join(absent)}; on Debian or Ubuntu: apt install {self.packages}"
            )


def _cortex(name: str, flags: str, board: str, megahertz: int, flash_bytes: int) -> Chip:
    return Chip(
        name,
        "arm-none-eabi",
        ("-mthumb", f"-mcpu={name}", *flags.split()),
        "qemu-system-arm",
        "gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm",
        tuple(board.split()),
        megahertz,
        flash_bytes,
    )


_ROOMY_MICROBIT = f"microbit -global nrf51-soc.flash-size={2**26} -global nrf51-soc.sram-size={2**20}"
CHIPS = {
    chip.name: chip
    for chip in (
        _cortex("cortex-m0", "", _ROOMY_MICROBIT, 16, 2**26),
        _cortex("cortex-m4", "-mfloat-abi=hard -mfpu=fpv4-sp-d16", "mps2-an386", 25, 2**22),
        Chip("avr", "avr", ("-mmcu=atmega1284p",), "simavr", "gcc-avr avr-libc simavr"),
    )
}
