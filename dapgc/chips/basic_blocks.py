"""Lifting machine code into basic blocks of effects."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import pypcode
from pypcode import Context, Instruction, PcodeOp

from dapgc.chips.effects import (
    TEMPORARY,
    Access,
    Cells,
    Effect,
    EffectWriter,
    Operand,
    implied_equalities,
    op_name,
    without_dead,
)
from dapgc.chips.image import THUMB, Image, UnboundedError
from dapgc.chips.known_bits import MAYBE

_JUMPS: dict[str, Literal["jump", "call", "return"]] = {
    **{"BRANCH": "jump", "BRANCHIND": "jump"},
    **{"CALL": "call", "CALLIND": "call", "RETURN": "return"},
}
_AVR_SKIPS = ("sbrc", "sbrs", "sbic", "sbis", "cpse")
# Of a register with itself, these give the same whatever it holds.
_SELF_CANCELLING = ("eor", "eors", "sub", "subs", "sbc", "sbcs", "sbc.w", "sbcs.w")
# Whether the condition of the IT block that is running fails. Its instructions then agree with each other.
_IT_FAILS = TEMPORARY + 1
# A Thumb instruction can hold an address so far from its own.
_REACH = 4100


@dataclass(frozen=True)
class BasicBlock:
    """After its effects, a block goes on to `following` or leaves by its `ending`.

    A "branch" goes to `target` if `decider` is `taken_if`. The others go to `target`, or if there is none to
    the code pointer in `decider`. A conditional instruction's body is given the address after its own.
    """

    effects: list[Effect]
    cost: int
    following: int
    ending: Literal["branch", "jump", "call", "return"] | None = None
    target: int | None = None
    decider: Operand = (None, MAYBE)
    taken_if: bool = True
    taken_cost: int = 0

    @cached_property
    def equalities(self) -> list[tuple[bool, int, Operand]]:
        return list(implied_equalities(self.effects, self.decider))

    @cached_property
    def registers(self) -> set[int]:
        """Those that it reads or writes."""
        cells = {cell for each in self.effects for cell in (each.first, each.second)} | {self.decider[0]}
        cells |= {each.target for each in self.effects if each.action is not Access.STORE}
        return {cell for cell in cells if cell is not None and cell > TEMPORARY}

    @cached_property
    def accesses(self) -> list[int]:
        """The indices of its loads and stores."""
        return [index for index, each in enumerate(self.effects) if isinstance(each.action, Access)]


class Lifter:
    def __init__(self, image: Image) -> None:
        self._image, self._architecture = image, image.architecture
        self._contexts = [Context(language) for language in image.architecture.languages]
        self.cells = Cells(image, self._contexts[0])
        self._blocks: dict[int, BasicBlock] = {}
        self._instructions: dict[int, BasicBlock] = {}
        # Straight-line code repeats few instructions. Here `following` is the length.
        self._by_code: dict[bytes, BasicBlock] = {}

    @cached_property
    def _it_context(self) -> Context:
        """IT blocks leave state in a context, so they have their own."""
        return Context(THUMB.languages[0])

    def block(self, start: int) -> BasicBlock:
        if start not in self._blocks:
            effects: list[Effect] = []
            cost, last = 0, BasicBlock([], 0, start)
            while last.ending is None:
                last = self._instruction(last.following)
                effects += last.effects
                cost += last.cost
            self._blocks[start] = replace(last, effects=without_dead(effects, last.decider[:1]), cost=cost)
        return self._blocks[start]

    def _instruction(self, address: int) -> BasicBlock:
        if address not in self._instructions:
            code = self._image.flash[address : address + 4]
            if known := self._by_code.get(code[:2]) or self._by_code.get(code):
                return BasicBlock(known.effects, known.cost, address + known.following)
            context, decoded = self._decode(address)
            if decoded.mnem.startswith("it"):
                self._lift_it_block(address, len(decoded.mnem))
            else:
                self._lift(context, decoded, address, code[: decoded.length])
        return self._instructions[address]

    def _decode(self, address: int) -> tuple[Context, Instruction]:
        code = self._image.flash[address : address + 4]
        for context in self._contexts if code else ():
            try:
                return context, context.disassemble(code, address, max_instructions=1).instructions[0]
            except (pypcode.BadDataError, IndexError):
                continue
        raise UnboundedError(f"there is no known instruction at {address:#x}")

    def _lift(self, context: Context, decoded: Instruction, address: int, code: bytes) -> None:
        name, following = decoded.mnem, address + len(code)
        (ops,) = _translate(context, code, address, 1)
        if ops and op_name(ops[0]) == "CBRANCH" and ops[0].inputs[1].getRegisterName() == "SKIP":
            # pypcode leaves a skip to the instruction after it, which other paths may reach too.
            ops = ops[1:]
        block = self._split(ops, address, following, self._architecture.costs.get(name, 1), name)
        register, *others = decoded.body.split(",")
        if name in _SELF_CANCELLING and set(others) == {register}:
            writer = EffectWriter(self.cells)
            for cell, zero in self.cells.holding(register, 0).items():
                writer.assign(cell, (None, zero))
            block = replace(block, effects=writer.effects + block.effects)
        if name in _AVR_SKIPS:
            skipped = self._decode(following)[1].length
            block = replace(block, target=following + skipped, taken_cost=skipped // 2)
        self._instructions[address] = block
        numbers = (each.offset for op in ops for each in op.inputs if each.space.name in ("const", "ram"))
        if block.ending is None and not any(abs(number - address) < _REACH for number in numbers):
            self._by_code[code] = replace(block, following=len(code))

    def _lift_it_block(self, address: int, count: int) -> None:
        code = self._image.flash[address : address + 4 * count]
        senses = self._decode(address)[1].mnem[1:]
        flags = {cell for name in ("NG", "ZR", "CY", "OV") for cell in self.cells.holding(name, 0)}
        self._instructions[address], address = BasicBlock([], 1, address + 2), address + 2
        settled = None
        for sense, ops in zip(
            senses, _translate(self._it_context, code, address - 2, count)[1:], strict=True
        ):
            following = address + self._decode(address)[1].length
            block = self._split(ops, address, following, 1, "")
            if block.ending == "branch" and block.target == following:
                writer = EffectWriter(self.cells)
                if settled is None:
                    writer.effects, settled = block.effects, sense
                    writer.assign(_IT_FAILS, block.decider)
                block = replace(
                    block, effects=writer.effects, decider=(_IT_FAILS, MAYBE), taken_if=sense == settled
                )
            body = self._instructions.get(address + 1, block)
            settled = None if any(effect.target in flags for effect in body.effects) else settled
            self._instructions[address], address = block, following

    def _split(self, ops: list[PcodeOp], address: int, following: int, cost: int, name: str) -> BasicBlock:
        """The instruction up to its first branch. What follows that is kept under the next address."""
        writer = EffectWriter(self.cells)
        if any(op_name(op) in ("BRANCH", "CBRANCH") and op.inputs[0].space.name == "const" for op in ops):
            return self._opaque(ops, address, following, cost)
        augend = None
        for index, op in enumerate(ops):
            kind, inputs = op_name(op), op.inputs
            if kind == "CBRANCH":
                if rest := ops[index + 1 :]:
                    if address % 2:
                        raise UnboundedError(f"the instruction at {address - 1:#x} branches twice")
                    # Operands may be worked out ahead of the condition. All effects belong after it.
                    body = self._split([*ops[:index], *rest], address + 1, following, 0, name)
                    self._instructions[address + 1] = body
                    writer.effects = [each for each in writer.effects if each.target <= TEMPORARY]
                decider, onward = writer.read(inputs[1]), address + 1 if rest else following
                extra = self._architecture.taken_cost
                return BasicBlock(
                    writer.effects, cost, onward, "branch", inputs[0].offset, decider, True, extra
                )
            if kind in ("BRANCH", "CALL"):
                return BasicBlock(writer.effects, cost, following, _JUMPS[kind], inputs[0].offset)
            if kind in _JUMPS:
                return BasicBlock(writer.effects, cost, following, _JUMPS[kind], None, writer.read(inputs[0]))
            # pypcode takes ADIW's overflow from the sum, where its carry rightly takes what was added to.
            augend = inputs[0] if kind == "INT_CARRY" and name == "adiw" else augend
            writer.add(op, [augend, inputs[1]] if augend and kind == "INT_SCARRY" else inputs)
        if name in _AVR_SKIPS:
            return BasicBlock(
                writer.effects, cost, following, "branch", None, writer.read(self.cells.named["SKIP"])
            )
        return BasicBlock(without_dead(writer.effects, ()), cost, following)

    def _opaque(self, ops: list[PcodeOp], address: int, following: int, cost: int) -> BasicBlock:
        """Of an instruction with branches inside it, only which registers it may change is kept."""
        writer = EffectWriter(self.cells)
        for op in ops:
            kind = op_name(op)
            if kind == "STORE" or (kind in _JUMPS and op.inputs[0].space.name != "const"):
                raise UnboundedError(f"the effect of the instruction at {address:#x} is not known")
            if op.output:
                writer.forget(op.output)
        return BasicBlock(writer.effects, cost, following)


def _translate(context: Context, code: bytes, address: int, count: int) -> list[list[PcodeOp]]:
    """The p-code of each of `count` instructions."""
    try:
        ops = context.translate(code, address, max_instructions=count).ops
    except (pypcode.BadDataError, pypcode.UnimplError, pypcode.LowlevelError) as error:
        raise UnboundedError(f"the effect of the instruction at {address:#x} is not known") from error
    instructions: list[list[PcodeOp]] = []
    for op in ops:
        if op_name(op) == "IMARK":
            instructions.append([])
        else:
            instructions[-1].append(op)
    return instructions
