"""Draws a nest's loops, and declares its arrays and scalars in random storage and layouts."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence

from tests.nests.code import Array, Axis, Loop, Nest, Node, Value, assign

# By depth: the range of trip counts, and how far a subscript may stray from its loop's range.
TRIP_COUNTS = {1: (3000, 16000), 2: (50, 140), 3: (18, 28)}
MARGINS = {1: 32, 2: 8, 3: 2}


class Builder:
    def __init__(self, seed: int) -> None:
        self.nest = Nest(seed)
        self.random = random.Random(seed)
        self.depth = self.random.choice([1, 2, 2, 3])
        self.margin = MARGINS[self.depth]
        self.type = self.random.choice(["double", "double", "float", "unsigned"])
        self.is_integer = self.type == "unsigned"
        self.add_cycles = 1 if self.is_integer else 3
        self.has_constant_sizes = self.chance(0.25)
        self.nest.repeats_inside = self.chance(0.25)
        self._name_count = 0
        self.loops: list[Loop] = []
        for variable in "ijk"[: self.depth]:
            loop = self._draw_loop(variable)
            self.block(len(self.loops)).append(loop)
            self.loops.append(loop)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def name(self, stem: str) -> str:
        self._name_count += 1
        return f"{stem}{self._name_count}"

    def global_name(self, stem: str) -> str:
        return self.name(f"{stem}{self.nest.seed}_")

    def block(self, level: int) -> list[Node]:
        """The statements that `level` loops enclose."""
        return self.loops[level - 1].body if level else self.nest.body

    def prepend(self, level: int, node: Node) -> None:
        """Puts a node inside `level` loops, ahead of the next one."""
        self.block(level).insert(0, node)

    def keep(self, level: int, scalar: str) -> None:
        """Stores a scalar once the loop inside `level` loops has ended."""
        if level:
            cell = self.array("out", self.plain_axes(level)).at()
        else:
            cell = self.global_name("result")
            self.nest.file_scope.append(f"{self.type} {cell};")
        self.block(level).append(assign(cell, Value.of(scalar)))

    def parameter(self, declaration: str, argument: str) -> None:
        self.nest.parameters.append((declaration, argument))

    def run_time(self, stem: str, value: int) -> str:
        """A number that the compiler cannot see."""
        name = self.name(stem)
        self.parameter(f"{self.random.choice(['int', 'long'])} {name}", f"nest_opaque({value})")
        return name

    def size(self, stem: str, value: int) -> str:
        return str(value) if self.has_constant_sizes else self.run_time(stem, value)

    def _draw_loop(self, variable: str) -> Loop:
        first = str(self.margin)
        if self.loops and self.chance(0.2):
            outer = self.loops[-1]
            axis, bound = Axis(variable, outer.axis.extent), outer.bound
            low, high = self.random.choice(
                [(first, f"{outer.axis.text} + 1"), (outer.axis.text, bound)]
            )
        else:
            limit = self.margin + self.random.randint(*TRIP_COUNTS[self.depth])
            axis, bound = Axis(variable, limit + self.margin), self.size("n", limit)
            low, high = first, bound
        kind = self.random.choice(["int", "int", "long"])
        if self.chance(0.15):
            header = f"for ({kind} {variable} = {high} - 1; {variable} >= {low}; {variable}--)"
            return Loop(axis, bound, header)
        step = "++"
        if self.chance(0.15):
            step = f" += {self.size('step', self.random.choice([1, 2, 2]))}"
        return Loop(
            axis, bound, f"for ({kind} {variable} = {low}; {variable} < {high}; {variable}{step})"
        )

    def plain_axes(self, level: int | None = None) -> list[Axis]:
        return [loop.axis for loop in self.loops[:level]]

    def axes(self, drop: float = 0) -> list[Axis]:
        """Subscripts that may be reversed, transposed or skewed, or lack an outer loop."""
        axes = [
            Axis(f"{loop.bound} + {self.margin - 1} - {loop.axis.text}", loop.axis.extent)
            if self.chance(0.08)
            else loop.axis
            for loop in self.loops
        ]
        if self.depth > 1 and self.chance(drop):
            dropped = axes.pop(self.random.randrange(self.depth - 1))
            if self.chance(0.25):
                axes[-1] = Axis(
                    f"{dropped.text} + {axes[-1].text}", dropped.extent + axes[-1].extent
                )
        if self.chance(0.12):
            self.random.shuffle(axes)
        return axes

    def _flat_subscript(self, axes: Sequence[Axis], stride: str) -> tuple[str, int]:
        """A row-major subscript with padded pitches, and the cells that it spans."""
        template, cells = "{}", axes[0].extent
        for axis in axes[1:]:
            pitch = axis.extent + self.random.choice([0, 0, 3])
            template, cells = f"({template}) * {self.size('pitch', pitch)} + {{}}", cells * pitch
        return (f"{stride} * ({template})" if stride else template), cells

    def _fill(self, name: str, cells: int) -> str:
        return f"nest_fill_{self.type}(({self.type} *){name}, {cells});"

    def heap_block(self, cells: int) -> str:
        """Memory that only the driver names."""
        name = self.name("block")
        allocation = f"{self.type} *{name} = nest_allocate({cells} * sizeof *{name});"
        self.nest.setup += [allocation, self._fill(name, cells)]
        return name

    def _declare(self, stem: str, extents: Sequence[int], storage: str) -> str:
        cells = math.prod(extents)
        dimensions = [f"[{extent}]" for extent in extents]
        if storage == "global":
            name = self.global_name(stem)
            self.nest.file_scope.append(f"{self.type} {name}{''.join(dimensions)};")
            self.nest.setup.append(self._fill(name, cells))
            return name
        name = self.name(stem)
        if storage == "stack":
            self.nest.locals += [
                f"{self.type} {name}{''.join(dimensions)};",
                self._fill(name, cells),
            ]
        else:
            rows = "".join(f"[{self.size('width', extent)}]" for extent in extents[1:])
            declarator = f"(*{name}){rows}" if rows else f"*{name}"
            self.parameter(f"{self.type} {declarator}", f"(void *){self.heap_block(cells)}")
        return name

    def storage(self) -> str:
        """A stack array is filled by the kernel, so the kernel must be the one that repeats."""
        stack = ["stack", "stack"] if self.nest.repeats_inside else []
        return self.random.choice(["global", "heap", "heap", *stack])

    def array(self, stem: str, axes: Sequence[Axis], contiguous: bool = False) -> Array:
        if self.chance(0.45):
            name = self._declare(stem, [axis.extent for axis in axes], self.storage())
            return Array(name, tuple(axes), name + "[{}]" * len(axes))
        stride = self.random.choice([1, 2, 3]) if not contiguous and self.chance(0.15) else 0
        subscript, cells = self._flat_subscript(axes, self.size("stride", stride) if stride else "")
        name = self._declare(stem, [cells * max(stride, 1)], self.storage())
        return Array(name, tuple(axes), f"{name}[{subscript}]")

    def lanes(self, axes: Sequence[Axis], count: int) -> list[Array]:
        """The fields of one interleaved array."""
        subscript, cells = self._flat_subscript(axes, str(count))
        name = self._declare("mixed", [cells * count], self.storage())
        return [Array(name, tuple(axes), f"{name}[{subscript} + {lane}]") for lane in range(count)]

    def overlapping(self, axes: Sequence[Axis], shift: int | None) -> tuple[Array, Array]:
        """Two pointers into one block, `shift` cells apart, or else back to back."""
        subscript, cells = self._flat_subscript(axes, "")
        block = self.heap_block(2 * cells + self.margin)
        target, source = self.name("to"), self.name("from")
        offset = self.margin + (cells if shift is None else shift)
        self.parameter(f"{self.type} *{target}", f"{block} + {self.margin}")
        self.parameter(f"const {self.type} *{source}", f"{block} + {offset}")
        return (
            Array(target, tuple(axes), f"{target}[{subscript}]"),
            Array(source, tuple(axes), f"{source}[{subscript}]"),
        )

    def integers(self, stem: str, expression: str) -> str:
        """A read-only table from the run time."""
        name = self.name(stem)
        self.nest.setup.append(f"int *{name} = {expression};")
        self.parameter(f"const int *{name}", name)
        return name

    def key(self, limit: int, level: int | None = None) -> str:
        """A random number below `limit` for each iteration of `level` loops, or of them all."""
        axes = self.plain_axes(level)
        subscript, cells = self._flat_subscript(axes, "")
        name = self.integers("key", f"nest_keys({cells}, {limit})")
        return Array(name, tuple(axes), f"{name}[{subscript}]").at()

    def condition(self, level: int | None = None) -> str:
        return f"{self.key(10, level)} < {self.random.randint(3, 8)}"

    def scalar(self, stem: str) -> str:
        """A local, a global, or a cell behind a pointer."""
        storage = self.random.choice(["local", "local", "global", "heap"])
        if storage == "local":
            name = self.name(stem)
            self.nest.locals.append(f"{self.type} {name} = 1;")
        elif storage == "global":
            name = self.global_name(stem)
            self.nest.file_scope.append(f"{self.type} {name} = 1;")
        else:
            name = f"{self._declare(stem, [1], storage)}[0]"
        return name

    def function(self, stem: str, result: str, parameters: str, body: str) -> str:
        """Defines a helper, which is usually kept out of line."""
        name = self.global_name(stem)
        prefix = "static inline" if self.chance(0.25) else "__attribute__((noinline))"
        self.nest.file_scope.append(f"{prefix} {result} {name}({parameters}) {{ {body} }}")
        return name

    def blend(self, values: Sequence[Value]) -> Value:
        """A weighted sum that stays bounded when fed back, and is no reduction."""
        terms = [
            Value.apply(f"{2 * index + 3}u * {{}}", 2, value)
            if self.is_integer
            else Value.apply(f"{0.8 / len(values) - 0.01 * index:.2f}f * {{}}", 3, value)
            for index, value in enumerate(values)
        ]
        total = terms[0]
        for term in terms[1:]:
            total = Value.apply("{} + {}", self.add_cycles, total, term)
        return Value.apply("({})", 0, total)
