"""What a nest computes. A pattern says nothing of its verdict: the oracle finds that out.

Each pattern writes arrays of its own and uses every value that it reads, so that no compiler can
remove a dependence as dead code.
"""

from __future__ import annotations

from collections.abc import Callable

from tests.nests.builder import Builder
from tests.nests.calls import CALLS
from tests.nests.code import (
    NEUTRAL,
    Array,
    Axis,
    Loop,
    Nest,
    Statement,
    Value,
    assign,
    update,
)

CONFLICT_RATES = [0, 0, 0, 0, 0.001, 0.005, 0.02, 0.05, 0.1, 0.3]


def _add(build: Builder, statement: Statement, conditional: float = 0.15) -> None:
    """Appends to the innermost loop."""
    if build.chance(conditional):
        statement = statement.when(build.condition())
    build.block(build.depth).append(statement)


def _input(build: Builder) -> Value:
    """Read-only data."""
    count = build.random.choice([1, 1, 2])
    return build.blend(
        [Value.of(build.array("in", build.axes(drop=0.3)).at()) for _ in range(count)]
    )


def gathered(build: Builder) -> Value:
    table = build.array("table", [Axis("", 500)])
    return Value.of(table.through(0, build.key(500)))


def pure_call(build: Builder) -> Value:
    body = build.blend([Value("x"), Value("x * x")])
    name = build.function("curve", build.type, f"{build.type} x", f"return {body.text};")
    return Value.apply(f"{name}({{}})", 6 if build.is_integer else 9, _input(build))


def slow_operation(build: Builder) -> Value:
    choices = [("sqrt({})", 20), ("atan({})", 50), ("(1 / (1 + {}))", 16)]
    template, cycles = (
        ("(999999999u / ({} | 1))", 14) if build.is_integer else build.random.choice(choices)
    )
    return Value.apply(template, cycles, _input(build))


def scratch_scalar(build: Builder) -> Value:
    """Set in every iteration of some loop, or only in some, when it carries its old value."""
    scalar = build.scalar("temporary")
    level = build.random.randint(1, build.depth)
    if level == build.depth:
        _add(build, assign(scalar, _input(build), scratch=True), conditional=0.25)
    else:
        source = Value.of(build.array("in", build.plain_axes(level)).at())
        build.prepend(level, assign(scalar, build.blend([source]), scratch=True))
    return build.blend([Value.of(scalar), _input(build)])


def scratch_array(build: Builder) -> Value:
    """A row that one loop fills and its sibling reads: in full, in part, or an iteration late."""
    if build.depth == 1:
        return scratch_scalar(build)
    inner = build.loops[-1]
    row = build.array("work", [inner.axis])
    fill = assign(row.at(), _input(build), scratch=True)
    flaw = build.random.choice(["", "", "", "", "partial", "late"])
    filler = Loop(inner.axis, inner.bound, inner.header)
    filler.body.append(fill.when(build.condition()) if flaw == "partial" else fill)
    block = build.block(build.depth - 1)
    block.insert(len(block) if flaw == "late" else 0, filler)
    offsets = build.random.choice([[""], [""], ["", "- 1"], ["- 1", "+ 1"]])
    return build.blend([Value.of(row.at([inner.axis.plus(offset)])) for offset in offsets])


def generator_call(build: Builder) -> Value:
    """A function with state of its own."""
    state, drawn = build.global_name("state"), build.name("drawn")
    build.nest.file_scope.append(f"unsigned {state} = 1;")
    build.nest.locals.append(f"{build.type} {drawn};")
    step = assign(state, Value.apply("({0} ^ {0} >> 7) * 69069u + 1", 6, Value.of(state)))
    name = build.function("draw", "unsigned", "void", f"{step.text} return {state} >> 24;")
    call = step.then(assign(drawn, Value.apply("{}", 1, Value.of(state)), scratch=True))
    _add(build, call.written_as(f"{drawn} = {name}();"), conditional=0)
    return Value.of(drawn)


SOURCES: dict[Callable[[Builder], Value], float] = {
    gathered: 1,
    pure_call: 2,
    slow_operation: 1.5,
    scratch_scalar: 2,
    scratch_array: 3,
    generator_call: 0.5,
}


def _value(build: Builder) -> Value:
    if build.chance(0.55):
        return _input(build)
    source = build.random.choices(list(SOURCES), list(SOURCES.values()))[0]
    build.nest.features.append(source.__name__)
    return source(build)


def _store(build: Builder, cell: str, value: Value) -> Statement:
    """An assignment, now and then made by a helper."""
    statement = assign(cell, value)
    if not build.chance(0.12):
        return statement
    name = build.function("put", "void", f"{build.type} *cell, {build.type} x", "*cell = x;")
    return statement.written_as(f"{name}(&{cell}, {value.text});")


def _neighbour(build: Builder, array: Array) -> Value:
    """A cell near the current one, at offsets that may be known only at run time."""

    def offset() -> str:
        distance = build.random.choice([0, 0, 1, 1, 2, build.random.randint(1, build.margin)])
        sign = build.random.choice("--+")
        if build.chance(0.15):
            return f"{sign} {build.run_time('offset', distance)}"
        return f"{sign} {distance}" if distance else ""

    return Value.of(array.at([axis.plus(offset()) for axis in array.axes]))


def elementwise(build: Builder) -> None:
    value = _value(build)
    _add(build, _store(build, build.array("out", build.axes(drop=0.15)).at(), value))


def stencil(build: Builder) -> None:
    grid = build.array("grid", build.axes(drop=0.25))
    neighbours = dict.fromkeys(_neighbour(build, grid) for _ in range(build.random.randint(1, 3)))
    _add(build, _store(build, grid.at(), build.blend([_value(build), *neighbours])))


def interleaved(build: Builder) -> None:
    lanes = build.lanes(build.axes(), build.random.choice([2, 3]))
    for target in build.random.sample(lanes, build.random.choice([1, 1, 2])):
        source = _neighbour(build, build.random.choice(lanes))
        _add(build, assign(target.at(), build.blend([_value(build), source])), conditional=0)


def aliased(build: Builder) -> None:
    shift = build.random.choice([None, None, None, 0, -1, 1, -build.margin, build.margin])
    target, source = build.overlapping(build.axes(), shift)
    _add(build, assign(target.at(), build.blend([_value(build), Value.of(source.at())])))


def _fold(build: Builder, cell: str, operation: str) -> Statement:
    value = _value(build)
    if operation == "*":
        template, cycles = ("({} | 1)", 1) if build.is_integer else ("(1 + 1e-6f * {})", 6)
        value = Value.apply(template, cycles, value)
    if operation in "<>":
        value = Value.apply(f"({build.type}){{}}", 0, value)
    return update(cell, operation, value, 3 if operation == "*" else build.add_cycles)


def reduction(build: Builder) -> None:
    """Over the inner loops or all of them. Its running value may be read, which spoils it."""
    operation = build.random.choice("++++*<>" + ("^|&" if build.is_integer else ""))
    total = build.scalar("total")
    level = build.random.randrange(build.depth)
    _add(build, _fold(build, total, operation), conditional=0.25)
    build.prepend(level, assign(total, Value(NEUTRAL[operation]), scratch=True))
    build.keep(build.random.randint(level, build.depth) if build.chance(0.25) else level, total)


def recurrence(build: Builder) -> None:
    state = build.scalar("state")
    level = build.random.randrange(build.depth)
    _add(build, assign(state, build.blend([_value(build), Value.of(state)]), scratch=True))
    build.prepend(level, assign(state, Value("1"), scratch=True))
    build.keep(build.random.choice([level, build.depth]), state)


def accumulation(build: Builder) -> None:
    """A sum into an array that some loop does not index, as in a matrix product."""
    axes = build.axes()
    if build.depth > 1:
        axes.pop(build.random.randrange(build.depth))
    _add(build, _fold(build, build.array("sum", axes).at(), "+"))


def histogram(build: Builder) -> None:
    size = build.random.choice([16, 64, 256])
    cell = build.array("bins", [Axis("", size)]).through(0, build.key(size))
    statement = _fold(build, cell, "+")
    if build.chance(0.25):
        statement = statement.then(assign(build.array("rank", build.axes()).at(), Value.of(cell)))
    _add(build, statement)


def packing(build: Builder) -> None:
    """Appends the chosen values to a list, which starts again at some level."""
    count = build.name("count")
    build.nest.locals.append(f"int {count};")
    level = build.random.randrange(build.depth)
    capacity = 1
    for axis in build.plain_axes()[level:]:
        capacity *= axis.extent
    packed = build.array("packed", [*build.plain_axes(level), Axis(count, capacity)])
    value = _value(build)
    store = assign(packed.at(), Value(value.text, (*value.reads, (count, 1))))
    advance = Statement(f"{count}++;", f"{update(count, '+', Value('1'), 1).trace} {count}++;")
    _add(build, store.then(advance), conditional=1)
    reset = assign(count, Value("0"), scratch=True)
    build.prepend(level, Statement(reset.text, reset.text + reset.trace))


def row_call(build: Builder) -> None:
    """A helper or memcpy works on a whole row, from another array or a nearby row."""
    axes = [*build.plain_axes(build.depth - 1), Axis("x", build.loops[-1].axis.extent)]
    elementwise(build)
    if build.depth == 1:
        return
    target = build.array("rows", axes, contiguous=True)
    source = build.array("in", axes, contiguous=True)
    if build.chance(0.4):
        source = Array(
            target.name,
            (axes[0].plus(build.random.choice(["- 1", "- 2", "+ 1"])), *axes[1:]),
            target.template,
        )
    length, value = build.loops[-1].bound, Value.of(source.at())
    pointers = f"&{target.through(-1, '0')}, &{source.through(-1, '0')}"
    call = f"memcpy({pointers}, {length} * sizeof({build.type}));"
    if build.chance(0.6):
        value = build.blend([value, Value("1")])
        step = build.blend([Value("from[x]"), Value("1")]).text
        parameters = f"{build.type} *to, const {build.type} *from, int length"
        name = build.function(
            "scale", "void", parameters, f"for (int x = 0; x < length; x++) to[x] = {step};"
        )
        call = f"{name}({pointers}, {length});"
    trace = f"for (int x = 0; x < {length}; x++) {{ {assign(target.at(), value).trace} }}"
    build.block(build.depth - 1).append(Statement(call, trace))


def _table(build: Builder, maker: str, count: int) -> str:
    """The call that makes an index table with some rate of conflicts."""
    build.nest.is_indirect = True
    return f"{maker}({count}, {build.random.choice(CONFLICT_RATES)})"


def _write_through(build: Builder, cell: str) -> None:
    """Overwrites, adds to, or rescales a cell that a table names."""
    manner = build.random.choice(["overwrite", "add", "rescale", "rescale"])
    if manner == "add":
        _add(build, _fold(build, cell, "+"))
        return
    old = [Value.of(cell)] if manner == "rescale" else []
    _add(build, _store(build, cell, build.blend([_value(build), *old])))


def scatter(build: Builder) -> None:
    target = build.array("spread", build.plain_axes())
    position = build.random.randrange(build.depth)
    axis = target.axes[position]
    index = build.integers("index", _table(build, "nest_targets", axis.extent))
    _write_through(build, target.through(position, f"{index}[{axis.text}]"))


def self_gather(build: Builder) -> None:
    """Reads the array that it writes, mostly from the half that it leaves alone."""
    first, *rest = build.plain_axes()
    grid = build.array("grid", [Axis(first.text, 2 * first.extent), *rest])
    index = build.integers("index", _table(build, "nest_sources", first.extent))
    source = Value.of(grid.through(0, f"{index}[{first.text}]"))
    _add(build, assign(grid.at(), build.blend([_value(build), source])))


def pointer_table(build: Builder) -> None:
    first, *rest = build.plain_axes()
    width = 1
    subscript = "0"
    for axis in rest:
        subscript, width = f"({subscript}) * {axis.extent} + {axis.text}", width * axis.extent
    block, order, rows = (
        build.heap_block(first.extent * width),
        build.name("order"),
        build.name("rows"),
    )
    build.nest.setup += [
        f"int *{order} = {_table(build, 'nest_targets', first.extent)};",
        f"{build.type} **{rows} = nest_allocate({first.extent} * sizeof *{rows});",
        f"for (int x = 0; x < {first.extent}; x++) {rows}[x] = {block} + {order}[x] * {width};",
    ]
    build.parameter(f"{build.type} **{rows}", rows)
    _write_through(build, f"{rows}[{first.text}][{subscript}]")


PATTERNS: dict[Callable[[Builder], None], float] = {
    elementwise: 5,
    stencil: 4,
    interleaved: 1.5,
    aliased: 2,
    reduction: 3.5,
    recurrence: 1,
    accumulation: 1.5,
    histogram: 1,
    packing: 0.4,
    row_call: 1,
    scatter: 2,
    self_gather: 0.8,
    pointer_table: 1.5,
}


def _add_call(build: Builder) -> None:
    """One of the calls, in any loop. Mostly it alone decides the verdicts."""
    level = build.random.choice([build.depth, build.random.randint(1, build.depth)])
    call = build.random.choices(list(CALLS), list(CALLS.values()))[0]
    build.nest.features.append(call.__name__)
    call(build, level)
    if build.chance(0.2):
        _add_patterns(build, 1)
    elif level < build.depth:
        _add(build, assign(build.array("out", build.axes()).at(), _input(build)))


def _add_patterns(build: Builder, count: int) -> None:
    for pattern in build.random.choices(list(PATTERNS), list(PATTERNS.values()), k=count):
        build.nest.features.append(pattern.__name__)
        pattern(build)


def generate(seed: int) -> Nest:
    """The nest that a seed stands for. Every third is built around a call."""
    build = Builder(seed)
    if seed % 3 == 1:
        _add_call(build)
    else:
        _add_patterns(build, build.random.choice([1, 1, 2]))
    return build.nest
