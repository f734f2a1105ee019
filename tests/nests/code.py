"""The parts of a nest. Each statement has its C text and the calls that trace its accesses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Union

# The value that each kind of reduction starts from.
NEUTRAL = {"+": "0", "*": "1", "^": "0", "|": "0", "&": "~0u", "<": "1000000", ">": "0"}


@dataclass(frozen=True)
class Value:
    """An expression, and the cells that it reads, each with its cycles to the result."""

    text: str
    reads: tuple[tuple[str, int], ...] = ()

    @staticmethod
    def of(cell: str) -> Value:
        return Value(cell, ((cell, 0),))

    @staticmethod
    def apply(template: str, cycles: int, *operands: Value) -> Value:
        """Fills a template such as "{} + {}"."""
        reads = tuple((cell, path + cycles) for each in operands for cell, path in each.reads)
        return Value(template.format(*(each.text for each in operands)), reads)

    def trace(self) -> str:
        return "".join(
            f"trace_{'load' if '[' in cell else 'read'}(__COUNTER__, &{cell}, {path}); "
            for cell, path in self.reads
        )


@dataclass(frozen=True)
class Statement:
    text: str
    trace: str

    def when(self, condition: str) -> Statement:
        """The condition reads nothing that the nest writes, so every call takes the same paths."""
        return Statement(
            f"if ({condition}) {{ {self.text} }}", f"if ({condition}) {{ {self.trace} }}"
        )

    def then(self, other: Statement) -> Statement:
        return Statement(f"{self.text} {other.text}", f"{self.trace} {other.trace}")

    def for_each(self, variable: str, limit: str) -> Statement:
        """A loop that is not scored."""
        header = f"for (int {variable} = 0; {variable} < {limit}; {variable}++)"
        return Statement(f"{header} {{ {self.text} }}", f"{header} {{ {self.trace} }}")

    def written_as(self, text: str) -> Statement:
        return Statement(text, self.trace)


def verbatim(text: str) -> Statement:
    """Code that both copies of the nest run, and that touches no traced cell."""
    return Statement(text, text)


def in_turn(*statements: Statement) -> Statement:
    return reduce(Statement.then, statements)


def assign(cell: str, value: Value, scratch: bool = False) -> Statement:
    lifetime = "TRACE_SCRATCH" if scratch else "TRACE_DATA"
    trace = f"{value.trace()}trace_write(__COUNTER__, &{cell}, {lifetime});"
    return Statement(f"{cell} = {value.text};", trace)


def update(cell: str, operation: str, value: Value, cycles: int) -> Statement:
    """Folds a value into a cell. "<" is a minimum and ">" a maximum."""
    text = f"{cell} {operation}= {value.text};"
    if operation in "<>":
        text = f"{{ __auto_type next = {value.text}; if (next {operation} {cell}) {cell} = next; }}"
    trace = f"{value.trace()}trace_update(__COUNTER__, &{cell}, '{operation}', {cycles});"
    return Statement(text, trace)


@dataclass(frozen=True)
class Axis:
    """One subscript, whose values stay below `extent` even with the nest's margin added."""

    text: str
    extent: int

    def plus(self, offset: str) -> Axis:
        return Axis(f"{self.text} {offset}".rstrip(), self.extent)


@dataclass
class Loop:
    """A loop whose variable stays between the nest's margin and `bound`."""

    axis: Axis
    bound: str
    header: str
    body: list[Node] = field(default_factory=list)


Node = Union[Loop, Statement]


@dataclass(frozen=True)
class Array:
    name: str
    axes: tuple[Axis, ...]
    template: str  # the C for a cell, with one {} for each subscript

    def at(self, axes: Sequence[Axis] = ()) -> str:
        return self.template.format(*(axis.text for axis in axes or self.axes))

    def through(self, position: int, text: str) -> str:
        """The cell, with one subscript replaced."""
        axes = list(self.axes)
        axes[position] = Axis(text, axes[position].extent)
        return self.at(axes)


@dataclass
class Nest:
    """A kernel function and what its driver prepares for it."""

    seed: int
    features: list[str] = field(default_factory=list)
    is_indirect: bool = False  # its writes may conflict through an index array or pointer table
    repeats_inside: bool = False  # the kernel holds the loop that repeats the nest
    file_scope: list[str] = field(default_factory=list)
    helpers: list[Statement] = field(default_factory=list)  # functions that trace themselves
    setup: list[str] = field(default_factory=list)
    parameters: list[tuple[str, str]] = field(default_factory=list)  # declaration and argument
    locals: list[str] = field(default_factory=list)
    body: list[Node] = field(default_factory=list)
