"""What one machine instruction does, from its p-code, as assignments to cells.

A cell is a byte of RAM, numbered by its address, or else a register or a temporary, numbered below 0.
"""

from collections.abc import Iterable, Iterator
from enum import Enum
from typing import NamedTuple, cast

from pypcode import Context, PcodeOp, Varnode

from dapgc.chips.image import Image, UnboundedError
from dapgc.chips.known_bits import FALSE, Bits, Operation, operation, unknown

# Cells from here down are temporaries, which last for one instruction.
TEMPORARY = -(2**20)
_SCRATCH_REGISTERS = "tmpNG tmpZR tmpCY tmpOV shift_carry TB ISAModeSwitch mult_addr pc PC SKIP"
# They are the first cells of RAM, but no compiler reaches them through a pointer.
_AVR_REGISTERS = 32
# Effects between a comparison and its branch.
_NEAR_A_BRANCH = 30
_HARMLESS = ("setISAMode", "hint_nop")

# A cell, and the value to use if nothing is known of it. A constant has no cell.
Operand = tuple[int | None, Bits]
_NOTHING: Operand = None, FALSE


class Access(Enum):
    """The address is the first operand. The second is the size for a load, and the value for a store."""

    LOAD, LOAD_FLASH, STORE = range(3)


class Effect(NamedTuple):
    """`target = action(first, second)`. A store has its size for a target."""

    action: Operation | Access
    target: int
    first: int | None
    first_default: Bits
    second: int | None
    second_default: Bits


class Cells:
    """Where an image's registers lie."""

    def __init__(self, image: Image, context: Context) -> None:
        self.image, self.word, self.named = image, image.architecture.word, context.registers
        names = [name for name in _SCRATCH_REGISTERS.split() if name in self.named]
        self.scratch = {self.named[name].offset for name in names}
        self._words = {each.offset for each in self.named.values() if each.size >= self.word}

    def of(self, space: str, offset: int, size: int) -> list[tuple[int, int, int]]:
        """The cell, offset and size of each part, from the lowest."""
        if space != "register":
            return [(at, at, 1) for at in range(offset, offset + size)]
        start = offset - offset % self.word
        start, step = (start, self.word) if start in self._words else (offset, 1)
        return [(-1 - at, at, step) for at in range(start, offset + size, step)]

    def holding(self, register: str, number: int) -> dict[int, Bits]:
        where = self.named[register]
        parts = self.of(where.space.name, where.offset, where.size)
        return {cell: (number >> 8 * (at - where.offset) & unknown(size)[1], 0) for cell, at, size in parts}


class EffectWriter:
    """Collects the effects of one instruction's p-code, which must not branch."""

    def __init__(self, cells: Cells) -> None:
        self._cells, self._count = cells, 0
        self._temporaries: dict[tuple[str, int], tuple[Operand, int]] = {}
        self._differences: dict[Operand, list[Operand]] = {}
        self.effects: list[Effect] = []

    def add(self, op: PcodeOp, inputs: list[Varnode]) -> None:
        name, output = op_name(op), op.output
        if name == "STORE":
            address, value = map(self.read, inputs[1:])
            self.effects.append(Effect(Access.STORE, inputs[2].size, *address, *value))
        elif output is None:
            if (what := inputs[0].getUserDefinedOpName()) not in _HARMLESS:
                raise UnboundedError(f"the effect of {what} is not known")
        elif name == "LOAD":
            access = Access.LOAD_FLASH if "code" in inputs[0].getSpaceFromConst().name else Access.LOAD
            self._write(output, self._result(access, output.size, self.read(inputs[1]), _number(output.size)))
        elif action := operation(name, inputs[0].size, output.size):
            operands = [self.read(each) for each in inputs]
            if name == "INT_EQUAL" and operands[1] == _number(0):
                # Two numbers can be known to differ though no bit of their difference is known.
                operands = self._differences.get(operands[0], operands)
            result = self._result(action, output.size, *operands)
            if name == "INT_SUB" and result[0] is not None:
                self._differences[result] = operands
            self._write(output, result)
        else:
            self.forget(output)

    def forget(self, where: Varnode) -> None:
        self._write(where, (None, unknown(where.size)))

    def read(self, where: Varnode) -> Operand:
        space, offset, size = where.space.name, where.offset, where.size
        if space == "const":
            return _number(offset & unknown(size)[1])
        if self._is_temporary(space, offset):
            for start in range(offset, offset - 8, -1):
                value, held = self._temporaries.get((space, start), (_NOTHING, 0))
                if start + held >= offset + size:
                    return self._part(value, held, offset - start, size)
            return None, unknown(size)
        if space == "ram":
            return self._result(Access.LOAD, size, _number(offset), _number(size))
        (cell, start, held), *higher = self._cells.of(space, offset, size)
        value = cell, unknown(held)
        for cell, _, step in higher:
            held += step
            value = self._apply("PIECE", step, held, (cell, unknown(step)), value)
        return self._part(value, held, offset - start, size)

    def assign(self, cell: int, value: Operand) -> None:
        self._differences = {key: pair for key, pair in self._differences.items() if cell not in dict(pair)}
        last = self.effects[-1] if self.effects else None
        if last and last.target == value[0] and last.target <= TEMPORARY and last.action is not Access.STORE:
            # The temporary is then dropped, unless something else reads it.
            self.effects.append(last._replace(target=cell))
        else:
            self.effects.append(Effect(_operation("COPY", 1, 1), cell, *value, *_NOTHING))

    def _write(self, where: Varnode, value: Operand) -> None:
        space, offset, size = where.space.name, where.offset, where.size
        if self._is_temporary(space, offset):
            for (other, start), (_, held) in list(self._temporaries.items()):
                if other == space and offset - held < start < offset + size:
                    del self._temporaries[other, start]
            self._temporaries[space, offset] = value, size
            return
        for cell, start, step in self._cells.of(space, offset, size):
            is_whole = offset <= start <= offset + size - step
            self.assign(
                cell, self._part(value, size, start - offset, step) if is_whole else (None, unknown(step))
            )

    def _is_temporary(self, space: str, offset: int) -> bool:
        return space == "unique" or (space == "register" and offset in self._cells.scratch)

    def _part(self, value: Operand, size: int, start: int, wanted: int) -> Operand:
        return value if wanted == size else self._apply("SUBPIECE", size, wanted, value, _number(start))

    def _apply(self, name: str, size: int, result_size: int, first: Operand, second: Operand) -> Operand:
        return self._result(_operation(name, size, result_size), result_size, first, second)

    def _result(
        self, action: Operation | Access, size: int, first: Operand, second: Operand = _NOTHING
    ) -> Operand:
        if first[0] is second[0] is None and not isinstance(action, Access):
            return None, action(first[1], second[1])
        self._count += 1
        self.effects.append(Effect(action, TEMPORARY - self._count, *first, *second))
        return TEMPORARY - self._count, unknown(size)


def op_name(op: PcodeOp) -> str:
    return cast(Enum, op.opcode).name


def without_dead(effects: list[Effect], read_after: Iterable[int | None]) -> list[Effect]:
    """Less the assignments that are overwritten unread, and those to temporaries that nothing reads."""
    kept, read, overwritten = [], set(read_after), set()
    for effect in reversed(effects):
        action, target, first, _, second, _ = effect
        if action is not Access.STORE:
            if target not in read and (target <= TEMPORARY or target in overwritten):
                continue
            read.discard(target)
            overwritten.add(target)
        if action is Access.LOAD:
            overwritten = {cell for cell in overwritten if cell < _AVR_REGISTERS}
        read.update((first, second))
        kept.append(effect)
    return kept[::-1]


def implied_equalities(effects: list[Effect], decider: Operand) -> Iterator[tuple[bool, int, Operand]]:
    """Values of the decider that show a register to equal an operand. Compilers reuse it as that constant."""
    overwritten: set[int | None] = set()
    for index in reversed(range(max(len(effects) - _NEAR_A_BRANCH, 0), len(effects))):
        action, target, first, _, second, default = effects[index]
        overwritten.add(None if action is Access.STORE else target)
        cells = {first, second} - {None}
        are_kept = all(cell not in overwritten and TEMPORARY < (cell or 0) < _AVR_REGISTERS for cell in cells)
        if action is operation("INT_EQUAL", 1, 1) and first is not None and are_kept:
            state: dict[int | None, Bits] = {target: FALSE}
            for then, result, a, a_default, b, b_default in effects[index + 1 :]:
                if not isinstance(then, Access):
                    state[result] = then(state.get(a, a_default), state.get(b, b_default))
                elif then is not Access.STORE:
                    state.pop(result, None)
            ones, open_bits = state.get(*decider)
            if not open_bits:
                yield not ones, first, (second, default)


def _operation(name: str, size: int, result_size: int) -> Operation:
    return operation(name, size, result_size) or (lambda _a, _b: unknown(result_size))


def _number(value: int) -> Operand:
    return None, (value, 0)
