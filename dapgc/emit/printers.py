"""The six primitives in each language, and programs as statements on an accumulator `a`."""

from collections.abc import Callable, Iterable, Sequence

from dapgc.lowering.step_runs import Runs, WeightedFeature
from dapgc.model.ops import FRACTION_BITS, Op, apply


class Python:
    """Operands are names, calls or products, so no primitive needs brackets."""

    zero = "0"

    def add(self, a: str, b: str) -> str:
        return f"{a} + {b}" if a else b

    def subtract(self, a: str, b: str) -> str:
        return f"{a} - {b}" if a else self.negate(b)

    def multiply(self, a: str, b: str) -> str:
        return f"{a} * {b} >> {FRACTION_BITS}"

    def negate(self, a: str) -> str:
        return f"-{a}"

    def less(self, a: str, b: str) -> str:
        return f"{a} < {b}"

    def select(self, condition: str, if_true: str, if_false: str) -> str:
        return f"{if_true} if {condition} else {if_false}"


class NumPy(Python):
    def select(self, condition: str, if_true: str, if_false: str) -> str:
        return f"np.where({condition}, {if_true}, {if_false})"


def weighted_sum(
    math: Python, start: str, terms: Iterable[tuple[str, int]], spell: Callable[[int], str] = str
) -> str:
    """`start`, which may be empty, plus each operand times its weight. Equal weights share one product."""
    groups: dict[int, list[tuple[str, int]]] = {}
    for operand, weight in terms:
        groups.setdefault(abs(weight), []).append((operand, weight))
    parts = []
    for size, group in sorted(groups.items(), reverse=True):
        group.sort(key=lambda term: -term[1])
        if size > 1:
            lead = group[0][1]
            inner = weighted_sum(math, "", [(operand, weight // lead) for operand, weight in group])
            group = [(f"{spell(size)} * ({inner})" if len(group) > 1 else f"{spell(size)} * {inner}", lead)]
        parts += group
    total = start
    # What is added comes first, which spares a negation.
    for operand, weight in sorted(parts, key=lambda part: part[1] < 0):
        total = apply(Op.ADD if weight > 0 else Op.MINUS, math, total, operand)
    return total


def statements(
    runs: Runs,
    math: Python,
    code_of: Callable[[int], str],
    add_terms: Callable[[str, Sequence[WeightedFeature]], str],
) -> list[str]:
    """Assignments that leave the program's result in `a`. `add_terms(start, terms)` spells a run's sum."""
    lines = [] if runs[0].terms else [f"a = {math.zero}"]
    for terms, then in runs:
        if terms:
            lines.append(f"a = {add_terms('a' if lines else '', terms)}")
        if then:
            lines += [f"b = {code_of(then.feature)}", f"a = {apply(then.op, math, 'a', 'b')}"]
    return lines
