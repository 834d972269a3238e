"""Translating the routines of runtime/signals.py and scoring.py. A language is a table of spellings."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

_OPERATORS = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.LShift: "<<", ast.RShift: ">>"},
    **{ast.BitAnd: "&", ast.BitXor: "^"},
}
_WIDE = "Sample"


class RoutineSpellings(NamedTuple):
    """Each is a format, which may also name the prefixes {p} and {P}.

    `types` go by annotation. `primitives` take the place of the routines and built-ins of their names, and
    include `less` and `divide`. A `procedure` is a `function` that returns nothing, where that is spelled
    otherwise. `declare` is for a variable that stays and for one that changes. `widen` and `narrow` convert
    to 32 bits and from them. A `loop` is the lines before its body and after it. With a `walk`, a loop whose
    variable only indexes series moves a `pointer` for each, up to the `end` of the first.
    """

    types: Mapping[str, str]
    primitives: Mapping[str, str]
    function: str
    variable: str
    declare: tuple[str, str]
    loop: tuple[str, str]
    procedure: str = ""
    idle_counter: str = "turn"
    returns: str = "return {};"
    call: str = "{}({})"
    widen: str = "{}"
    narrow: str = ""
    place: str = "{name}[{index}]"
    element: str = "{}"
    store: str = "{} = {};"
    constant: str = "{NAME}[{index}]"
    walk: tuple[str, str] | None = None
    pointer: str = ""


@cache
def _definitions(source: str) -> dict[str, Any]:
    body = ast.parse(files("dapgc.runtime").joinpath(source).read_text("utf-8")).body
    return {node.name: node for node in body if isinstance(node, ast.FunctionDef)}


def routines_used(names: Iterable[str], source: str = "signals.py") -> list[str]:
    """These routines and those that they call, each after all that it needs."""
    wanted = set(names)
    for name, node in reversed(_definitions(source).items()):
        if name in wanted:
            wanted |= {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
    return [name for name in _definitions(source) if name in wanted]


def translate(
    names: Iterable[str], spellings: RoutineSpellings, prefix: str = "", source: str = "signals.py"
) -> list[str]:
    """The text of each routine that these need."""
    needed = (name for name in routines_used(names, source) if name not in spellings.primitives)
    return [
        _RoutinePrinter(spellings, prefix, source).function(_definitions(source)[name]) for name in needed
    ]


class _RoutinePrinter:
    def __init__(self, spellings: RoutineSpellings, prefix: str, source: str) -> None:
        self.say, self.prefix, self.definitions = spellings, prefix, _definitions(source)
        self.types: dict[str, str] = {}
        # Within a walk, each element's text by its source.
        self.walked: dict[str, str] = {}
        self.changed: set[str] = set()

    def spell(self, spelling: str, *values: object, **named: object) -> str:
        return spelling.format(*values, p=self.prefix, P=self.prefix.upper(), **named)

    def function(self, node: Any) -> str:
        parameters = ", ".join(self.variable(each.arg, each.annotation) for each in node.args.args)
        self.types["return"] = result = ast.unparse(node.returns)
        nodes: list[Any] = list(ast.walk(node))
        self.changed = {ast.unparse(each.targets[0]) for each in nodes if isinstance(each, ast.Assign)}
        self.changed |= {ast.unparse(each.target) for each in nodes if isinstance(each, ast.AugAssign)}
        spelling = self.say.procedure if result == "None" and self.say.procedure else self.say.function
        head = self.spell(spelling, name=node.name, parameters=parameters, type=self.say.types.get(result))
        return "\n".join([head, *self.block(node.body), "}"])

    def variable(self, name: str, annotation: Any) -> str:
        self.types[name] = annotation.id
        return self.spell(self.say.variable, name=name, type=self.say.types.get(annotation.id)).replace(
            "* ", "*"
        )

    def block(self, body: list[Any]) -> Iterator[str]:
        return (f"    {line}" for node in body for line in self.statement(node))

    def statement(self, node: Any) -> Iterator[str]:
        match node:
            case ast.Expr(ast.Constant()):
                pass
            case ast.AnnAssign(ast.Name(name), annotation, value):
                variable = self.variable(name, annotation)
                yield self.spell(
                    self.say.declare[name in self.changed], variable, self.value(value, self.types[name])
                )
            case ast.Assign([ast.Name(name)], value):
                yield f"{name} = {self.value(value, self.types[name])};"
            case ast.AugAssign(ast.Name(name), ast.Add(), value):
                yield f"{name} += {self.value(value, self.types[name])};"
            case ast.Assign([ast.Subscript() as target], value):
                yield self.spell(self.say.store, self.place(target), self.value(value))
            case ast.Return(value):
                yield self.spell(self.say.returns, self.value(value, self.types["return"]))
            case ast.For(ast.Name(name), ast.Call(ast.Name("range"), bounds), body):
                yield from self.loop(name, *[ast.Constant(0), *bounds][-2:], body=body)
            case _:
                raise NotImplementedError(ast.unparse(node))

    def loop(self, name: str, *bounds: Any, body: list[Any]) -> Iterator[str]:
        self.types[name] = "int"
        nodes: list[Any] = [each for statement in body for each in ast.walk(statement)]
        pattern = re.compile(rf"(\w+)\[(?:(\d+) \* )?{name}(?: \+ (\d+))?\]")
        subscripts = (ast.unparse(each) for each in nodes if isinstance(each, ast.Subscript))
        elements = [found for found in map(pattern.fullmatch, subscripts) if found]
        uses = sum(isinstance(each, ast.Name) and each.id == name for each in nodes)
        if self.say.walk and elements and len(elements) == uses:
            self.walked = {found[0]: f"{found[1]}_at[{found[3] or 0}]" for found in elements}
            strides = {found[1]: int(found[2] or 1) for found in elements}
            first, step = next(iter(strides.items()))
            ends = [(f"{each}_at", each, stride, bounds[0]) for each, stride in strides.items()]
            for pointer, series, stride, bound in [*ends, ("end", first, step, bounds[1])]:
                variable = self.variable(pointer, ast.Name(self.types[series]))
                offset = f"{stride} * " * (stride > 1) + self.operand(bound)
                at = series if self.operand(bound) == "0" else self.spell(self.say.pointer, series, offset)
                yield self.spell(self.say.declare[True], variable, at)
            steps = ", ".join(f"{each}_at += {stride}" for each, stride in strides.items())
            before, after = (self.spell(each, steps=steps, first=f"{first}_at") for each in self.say.walk)
        else:
            start, stop = (self.value(bound, "int") for bound in bounds)
            counter = self.say.idle_counter if name == "_" else name
            before, after = (self.spell(each, name=counter, start=start, stop=stop) for each in self.say.loop)
        yield from [*before.splitlines(), *self.block(body), after]
        self.walked = {}

    def is_wide(self, node: Any) -> bool:
        match node:
            case ast.Name(name):
                return self.types[name] == _WIDE
            case ast.BinOp(left, op, right):
                return (
                    _is_product(node) or isinstance(op, ast.FloorDiv) or any(map(self.is_wide, (left, right)))
                )
            case ast.Call(ast.Name(name)):
                return name == "abs" or self.definitions[name].returns.id == _WIDE
        return False

    def value(self, node: Any, wanted: str = _WIDE) -> str:
        if self.say.narrow and wanted != _WIDE and self.is_wide(node):
            return self.spell(self.say.narrow, self.operand(node))
        match node:
            case ast.Constant() | ast.Name():
                return ast.unparse(node)
            case ast.Subscript(ast.Name(name), index) if name.isupper():
                return self.spell(self.say.constant, name=name.lower(), NAME=name, index=self.operand(index))
            case ast.Subscript():
                return self.spell(self.say.element, self.place(node))
            case ast.Compare(left, [ast.Lt()], [right]) | ast.Compare(right, [ast.Gt()], [left]):
                return self.primitive("less", left, right)
            case ast.BinOp(left, ast.FloorDiv(), right):
                return self.primitive("divide", left, right)
            case ast.BinOp(left, op, right):
                is_widened = _is_product(node) and not self.is_wide(left)
                first = self.spell(self.say.widen, self.operand(left)) if is_widened else self.operand(left)
                return f"{first} {_OPERATORS[type(op)]} {self.operand(right)}"
            case ast.Call(ast.Name(name), arguments) if name in self.say.primitives:
                return self.primitive(name, *arguments)
            case ast.Call(ast.Name(name), arguments):
                types = (each.annotation.id for each in self.definitions[name].args.args)
                return self.spell(self.say.call, name, ", ".join(map(self.value, arguments, types)))
        raise NotImplementedError(ast.unparse(node))

    def operand(self, node: Any) -> str:
        """Languages rank operators differently, so every one is bracketed."""
        is_bracketed = isinstance(node, ast.BinOp) and not isinstance(node.op, ast.FloorDiv)
        return f"({self.value(node)})" if is_bracketed else self.value(node)

    def place(self, node: Any) -> str:
        indices = {"index": self.value(node.slice), "operand": self.operand(node.slice)}
        return self.walked.get(ast.unparse(node)) or self.spell(self.say.place, name=node.value.id, **indices)

    def primitive(self, name: str, *operands: Any) -> str:
        return self.spell(self.say.primitives[name], *map(self.value, operands))


def _is_product(node: Any) -> bool:
    """Of two variables."""
    return isinstance(node.op, ast.Mult) and not isinstance(node.left, ast.Constant)
