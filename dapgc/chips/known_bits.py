"""Arithmetic on numbers of which only some bits are known, named as in p-code.

Each result covers every number that the operation could give, and is exact if both operands are.
"""

from collections.abc import Callable
from functools import cache

# The bits that are known to be 1, and the bits that are unknown.
Bits = tuple[int, int]
Operation = Callable[[Bits, Bits], Bits]

FALSE, TRUE, MAYBE = (0, 0), (1, 0), (0, 1)


def unknown(size: int) -> Bits:
    return 0, (1 << 8 * size) - 1


def _and(a: Bits, b: Bits) -> Bits:
    ones = a[0] & b[0]
    return ones, (a[0] | a[1]) & (b[0] | b[1]) ^ ones


def _or(a: Bits, b: Bits) -> Bits:
    ones = a[0] | b[0]
    return ones, (a[1] | b[1]) & ~ones


def _xor(a: Bits, b: Bits) -> Bits:
    open_bits = a[1] | b[1]
    return (a[0] ^ b[0]) & ~open_bits, open_bits


def _equal(a: Bits, b: Bits) -> Bits:
    open_bits = a[1] | b[1]
    return FALSE if (a[0] ^ b[0]) & ~open_bits else MAYBE if open_bits else TRUE


def _less(a: Bits, b: Bits) -> Bits:
    return TRUE if a[0] | a[1] < b[0] else FALSE if a[0] >= b[0] | b[1] else MAYBE


def _not(a: Bits, _: Bits = FALSE) -> Bits:
    return _xor(a, TRUE)


@cache
def _operations(size: int, result_size: int) -> dict[str, Operation]:
    width, full, sign = 8 * size, (1 << 8 * size) - 1, 1 << 8 * size - 1
    anything = unknown(result_size)
    keep = anything[1]

    def add(a: Bits, b: Bits) -> Bits:
        least = a[0] + b[0]
        open_bits = ((least + a[1] + b[1]) ^ least | a[1] | b[1]) & full
        return least & full & ~open_bits, open_bits

    def subtract(a: Bits, b: Bits) -> Bits:
        middle = a[0] - b[0]
        open_bits = ((middle + a[1]) ^ (middle - b[1]) | a[1] | b[1]) & full
        return middle & full & ~open_bits, open_bits

    def multiply(a: Bits, b: Bits) -> Bits:
        most = (a[0] | a[1]) * (b[0] | b[1])
        return (0, (1 << most.bit_length()) - 1 & full) if a[1] or b[1] else (most & full, 0)

    def left(a: Bits, b: Bits) -> Bits:
        count = min(b[0], width)
        return anything if b[1] else (a[0] << count & keep, a[1] << count & keep)

    def right(a: Bits, b: Bits) -> Bits:
        return (0, (1 << (a[0] | a[1]).bit_length()) - 1) if b[1] else (a[0] >> b[0], a[1] >> b[0])

    def signed_right(a: Bits, b: Bits) -> Bits:
        return anything if b[1] else (signed(a[0]) >> b[0] & keep, signed(a[1]) >> b[0] & keep)

    def signed(number: int) -> int:
        return (number ^ sign) - sign

    def signed_range(a: Bits) -> tuple[int, int]:
        return signed(a[0] | a[1] & sign), signed(a[0] | a[1] & ~sign)

    def signed_less(a: Bits, b: Bits) -> Bits:
        return _less(((a[0] ^ sign) & ~a[1], a[1]), ((b[0] ^ sign) & ~b[1], b[1]))

    def carry(a: Bits, b: Bits) -> Bits:
        return TRUE if a[0] + b[0] > full else FALSE if a[0] + a[1] + b[0] + b[1] <= full else MAYBE

    def overflow(least: int, most: int) -> Bits:
        return FALSE if least >= -sign and most < sign else TRUE if least == most else MAYBE

    def signed_carry(a: Bits, b: Bits) -> Bits:
        (a_least, a_most), (b_least, b_most) = signed_range(a), signed_range(b)
        return overflow(a_least + b_least, a_most + b_most)

    def signed_borrow(a: Bits, b: Bits) -> Bits:
        (a_least, a_most), (b_least, b_most) = signed_range(a), signed_range(b)
        return overflow(a_least - b_most, a_most - b_least)

    def if_known(function: Callable[[int, int], int]) -> Operation:
        return lambda a, b: anything if a[1] or b[1] else (function(a[0], b[0]) & keep, 0)

    def signed_divide(a: int, b: int) -> int:
        quotient = abs(signed(a)) // abs(signed(b)) if b else 0
        return -quotient if (a ^ b) & sign else quotient

    return {
        **dict.fromkeys(("COPY", "INT_ZEXT"), lambda a, _: a),
        **dict.fromkeys(("INT_AND", "BOOL_AND"), _and),
        **dict.fromkeys(("INT_OR", "BOOL_OR"), _or),
        **dict.fromkeys(("INT_XOR", "BOOL_XOR"), _xor),
        "BOOL_NEGATE": _not,
        "INT_NEGATE": lambda a, _: _xor(a, (full, 0)),
        "INT_2COMP": lambda a, _: subtract(FALSE, a),
        "INT_SEXT": lambda a, _: (signed(a[0]) & keep, signed(a[1]) & keep),
        "INT_ADD": add,
        "INT_SUB": subtract,
        "INT_MULT": multiply,
        # As on a Cortex-M, dividing by 0 gives 0.
        "INT_DIV": if_known(lambda a, b: a // b if b else 0),
        "INT_SDIV": if_known(signed_divide),
        "INT_LEFT": left,
        "INT_RIGHT": right,
        "INT_SRIGHT": signed_right,
        "INT_EQUAL": _equal,
        "INT_NOTEQUAL": lambda a, b: _not(_equal(a, b)),
        "INT_LESS": _less,
        "INT_LESSEQUAL": lambda a, b: _not(_less(b, a)),
        "INT_SLESS": signed_less,
        "INT_SLESSEQUAL": lambda a, b: _not(signed_less(b, a)),
        "INT_CARRY": carry,
        "INT_SCARRY": signed_carry,
        "INT_SBORROW": signed_borrow,
        "LZCOUNT": if_known(lambda a, _: width - a.bit_length()),
        "PIECE": lambda high, low: (
            high[0] << 8 * (result_size - size) | low[0],
            high[1] << 8 * (result_size - size) | low[1],
        ),
        "SUBPIECE": lambda a, b: (a[0] >> 8 * b[0] & keep, a[1] >> 8 * b[0] & keep),
    }


def operation(name: str, size: int, result_size: int) -> Operation | None:
    """For a first operand of `size` bytes. None if nothing is known of the result, as with floats."""
    return _operations(size, result_size).get(name)
