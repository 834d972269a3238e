"""A linked program, and what its instruction set fixes: how it is entered, and what an instruction costs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from dapgc.errors import DapgcError


class UnboundedError(DapgcError):
    """No bound on the worst case could be proved."""


@dataclass(frozen=True)
class Architecture:
    """`languages` are pypcode's, tried in turn. Registers go by its names.

    `word` is a register's bytes, and `code_unit` those that one step of a code pointer covers. The caller's
    memory is made up to lie in `argument_space`, and the caller itself at an address of all ones. `costs`
    has the instructions that cost more than 1, and `taken_cost` is what a branch adds by being taken.
    """

    languages: tuple[str, ...]
    word: int
    code_unit: int
    registers: Mapping[str, int]
    arguments: tuple[str, ...]
    argument_space: range
    caller: int
    costs: Mapping[str, int]
    taken_cost: int


THUMB = Architecture(
    languages=("ARM:LE:32:Cortex",),
    word=4,
    code_unit=1,
    registers={"sp": 0x3000_0000, "lr": 0xFFFF_FFFF},
    arguments=("r0", "r1", "r2", "r3"),
    argument_space=range(0x4000_0000, 0x8000_0000),
    caller=0xFFFF_FFFE,
    costs={},
    taken_cost=0,
)
_AVR_TWO_CYCLES = "adiw sbiw mul muls mulsu fmul fmuls fmulsu ld ldd lds st std sts push pop sbi cbi"
_AVR_THREE_BYTE_PC, _AVR_FIRST_XMEGA = 6, 100


def _avr(family: int) -> Architecture:
    if family >= _AVR_FIRST_XMEGA:
        raise UnboundedError("the cycles of this family of AVR are not known")
    pc_bytes = 3 if family == _AVR_THREE_BYTE_PC else 2
    return Architecture(
        # The first pushes return addresses of two bytes, and lacks ELPM.
        languages=("avr8:LE:16:default", "avr8:LE:16:extended")[pc_bytes - 2 :],
        word=1,
        code_unit=2,
        registers={"SP": 0x7FF0, "R1": 0},
        arguments=("R25R24", "R23R22", "R21R20", "R19R18"),
        argument_space=range(0x8000, 0x10000),
        caller=2 * (256**pc_bytes - 1),
        costs={
            **dict.fromkeys([*_AVR_TWO_CYCLES.split(), "rjmp", "ijmp", "eijmp"], 2),
            **dict.fromkeys(["jmp", "lpm", "elpm"], 3),
            **dict.fromkeys(["rcall", "icall", "eicall"], 1 + pc_bytes),
            **dict.fromkeys(["call", "ret"], 2 + pc_bytes),
        },
        taken_cost=1,
    )


@dataclass(frozen=True)
class Image:
    """`flash` is all that cannot be written, from address 0. `functions` are where functions start."""

    architecture: Architecture
    flash: bytes
    entry: int
    functions: frozenset[int]

    @classmethod
    def read(cls, path: Path) -> "Image":
        with path.open("rb") as stream:
            elf, flash = ELFFile(stream), bytearray()
            functions: set[int] = set()
            for section in elf.iter_sections():
                if section["sh_flags"] & (SH_FLAGS.SHF_ALLOC | SH_FLAGS.SHF_WRITE) == SH_FLAGS.SHF_ALLOC:
                    start, data = section["sh_addr"], section.data()
                    flash += bytes(max(start - len(flash), 0))
                    flash[start : start + len(data)] = data
                elif isinstance(section, SymbolTableSection):
                    symbols = section.iter_symbols()
                    functions |= {s["st_value"] & ~1 for s in symbols if s["st_info"]["type"] == "STT_FUNC"}
            architecture = _avr(elf["e_flags"] & 0x7F) if elf["e_machine"] == "EM_AVR" else THUMB
            return cls(architecture, bytes(flash), elf["e_entry"] & ~1, frozenset(functions))
