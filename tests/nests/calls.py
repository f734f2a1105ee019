"""What applications do below a loop: calls, recursion, libc and scratch memory on the heap.

Every helper takes a value `x` as its last parameter, works on it and returns it. The oracle's
copy of a helper makes the same calls and allocations, so it traces the addresses that they give.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from tests.nests.builder import Builder
from tests.nests.code import NEUTRAL, Axis, Statement, Value, assign, in_turn, update, verbatim

X = Value.of("x")


def _set(cell: str, value: Value) -> Statement:
    return assign(cell, value, scratch=True)


def _mix_in(build: Builder, *cells: str) -> Statement:
    return _set("x", build.blend([X, *map(Value.of, cells)]))


def _call(cell: str, callee: str, arguments: Sequence[str], value: Value) -> Statement:
    """The value's reads end in the callee's `x`, and the callee's last read ends in the cell."""
    call = f"{callee}({', '.join([*arguments, value.text])});"
    return Statement(f"{cell} = {call}", f"{value.trace()}{call} {_set(cell, Value('')).trace}")


def _define(build: Builder, name: str, parameters: Sequence[str], *body: Statement) -> str:
    signature = f"{build.type} {name}({', '.join([*parameters, f'{build.type} x'])})"
    function = in_turn(
        verbatim(f"__attribute__((noinline)) {signature} {{"),
        _set("x", Value("")).written_as(""),
        *body,
        Statement("return x; }", f"{X.trace()}return x; }}"),
    )
    build.nest.helpers.append(function)
    return name


def _helper(build: Builder, stem: str, parameters: Sequence[str], *body: Statement) -> str:
    return _define(build, build.global_name(stem), parameters, *body)


def _invoke(build: Builder, level: int, callee: str, *arguments: str) -> None:
    """Maps one array to another through a helper, inside `level` loops."""
    source, target = (build.array(stem, build.plain_axes(level)).at() for stem in ("in", "out"))
    statement = _call(target, callee, arguments, Value.of(source))
    if build.chance(0.1):
        statement = statement.when(build.condition(level))
    build.block(level).append(statement)


def _global(build: Builder, stem: str) -> str:
    name = build.global_name(stem)
    build.nest.file_scope.append(f"{build.type} {name};")
    return name


def _effect(build: Builder) -> Statement:
    """Arithmetic alone, or with a global that is scratch, a sum or a state."""
    kind = build.random.choice(["pure", "pure", "scratch", "sum", "state"])
    if kind == "pure":
        return _set("x", build.blend([X, Value("1")]))
    cell = _global(build, kind)
    if kind == "sum":
        return update(cell, "+", X, build.add_cycles)
    old = Value.of(cell) if kind == "state" else Value("1")
    return _set(cell, build.blend([X, old])).then(_mix_in(build, cell))


def _fill(build: Builder, length: str = "length") -> Statement:
    value = build.blend([X, Value(f"({build.type})(at * 5 % 7)")])
    return _set("work[at]", value).for_each("at", length)


def _drain(build: Builder) -> Statement:
    return _mix_in(build, "work[length - 1 - at]").for_each("at", "length")


def _length(build: Builder, level: int, limit: int) -> str:
    """From 2 to `limit`: the same in every call, or not."""
    if build.chance(0.4):
        return f"2 + {build.key(limit - 1, level)}"
    return build.size("length", build.random.randint(2, limit))


def _workspace(build: Builder, cells: int) -> str:
    name = build.name("workspace")
    build.parameter(f"{build.type} *{name}", build.heap_block(cells))
    return name


def call_chain(build: Builder, level: int) -> None:
    """Helpers up to four deep, of which some have an array on their stack."""
    callee = _helper(build, "leaf", [], _effect(build))
    for _ in range(build.random.randint(1, 3)):
        body = [_call("x", callee, [], build.blend([X, Value("1")]))]
        if build.chance(0.4):
            array = verbatim(f"{build.type} work[6]; int length = nest_opaque(6);")
            body = [array, _fill(build), *body, _drain(build)]
        callee = _helper(build, "relay", [], *body)
    _invoke(build, level, callee)


def function_pointer(build: Builder, level: int) -> None:
    """A table of helpers, of which the nest calls one or all."""
    count, table = build.random.randint(2, 3), build.global_name("methods")
    methods = ", ".join(_helper(build, "method", [], _effect(build)) for _ in range(count))
    build.nest.helpers.append(verbatim(f"{build.type} (*{table}[])({build.type}) = {{{methods}}};"))
    choice = build.key(count, level) if build.chance(0.5) else build.run_time("choice", 1)
    _invoke(build, level, f"{table}[{choice}]")


def _qsort(build: Builder) -> Statement:
    """Every cell of `work` comes to depend on all of them."""
    left, right = (f"*(const {build.type} *){side}" for side in "ab")
    body = f"return ({left} > {right}) - ({left} < {right});"
    compare = build.function("compare", "int", "const void *a, const void *b", body)
    return in_turn(
        Statement("", Value.apply("{}", 60, Value.of("work[at]")).trace()).for_each("at", "length"),
        verbatim(f"{build.type} order;"),
        _set("order", Value("")),
        _set("work[at]", Value.of("order")).for_each("at", "length"),
    ).written_as(f"qsort(work, length, sizeof *work, {compare});")


def libc_sort(build: Builder, level: int) -> None:
    """Sorts a copy of a window, or the window itself. Windows may overlap."""
    length = build.random.randint(3, 6)
    *outer, last = build.plain_axes(level)
    pitch = build.random.choice([1, length])
    windows = Axis(f"{pitch} * {last.text}", pitch * last.extent + length)
    series = build.array("series", [*outer, windows], contiguous=True)
    if build.chance(0.5):
        copy = _set("work[at]", Value.of("window[at]")).for_each("at", "length")
        prepare = verbatim(f"{build.type} work[{length}];").then(
            copy.written_as("memcpy(work, window, length * sizeof *work);")
        )
    else:
        change = _set("work[at]", build.blend([X, Value.of("work[at]")]))
        prepare = verbatim(f"{build.type} *work = window;").then(change.for_each("at", "length"))
    parameters = [f"{build.type} *window", "int length"]
    body = [prepare, _qsort(build), _mix_in(build, "work[length / 2]")]
    median = _helper(build, "median", parameters, *body)
    _invoke(build, level, median, f"&{series.at()}", build.size("length", length))


def libc_string(build: Builder, level: int) -> None:
    """Measures the string that this call wrote to a buffer, or the one that the last call left."""
    text = build.global_name("text")
    build.nest.file_scope.append(f"char {text}[32];")
    letters = f"memset({text}, 'a', length); {text}[length] = 0;"
    stores = _set(f"{text}[at]", Value("")).for_each("at", "length + 1")
    write = Statement(letters, f"{letters} {stores.trace}")
    loads = Statement("", Value.apply("{}", 12, Value.of(f"{text}[at]")).trace())
    measure = loads.for_each("at", f"strlen({text}) + 1").written_as("")
    measure = measure.then(_set("x", build.blend([X, Value(f"({build.type})strlen({text})")])))
    body = [measure, write] if build.chance(0.35) else [write, measure]
    _invoke(build, level, _helper(build, "spell", ["int length"], *body), _length(build, level, 24))


def _recursion(build: Builder, leaf: Statement, arguments: Sequence[str]) -> str:
    """Calls itself once or twice until `depth` is 0. `arguments` are each call's `cell`, if any."""
    name = build.global_name("descend")
    has_cell = any(arguments)
    body = [verbatim(f"{build.type} part0, part1;")]
    for index, cell in enumerate(arguments):
        passed = [cell, "depth - 1"] if has_cell else ["depth - 1"]
        body.append(_call(f"part{index}", name, passed, build.blend([X, Value(str(index + 1))])))
    body.append(_mix_in(build, *(f"part{index}" for index in range(len(arguments)))))
    parameters = [f"{build.type} *cell", "int depth"] if has_cell else ["int depth"]
    return _define(build, name, parameters, leaf.when("depth == 0"), in_turn(*body).when("depth"))


def _depth(build: Builder, level: int) -> str:
    return build.key(3, level) if build.chance(0.4) else build.run_time("depth", 2)


def recursion_pure(build: Builder, level: int) -> None:
    """Descends a read-only tree, or a list."""
    children = build.random.choice([["cell + 1"], ["cell + 1", "cell + (1 << depth)"]])
    callee = _recursion(build, _mix_in(build, "cell[0]"), children)
    _invoke(build, level, callee, _workspace(build, 8), _depth(build, level))


def recursion_to_local(build: Builder, level: int) -> None:
    """Each call leaves a result in a local of its caller."""
    result, name = build.name("result"), build.global_name("descend")
    build.nest.locals.append(f"{build.type} {result};")
    halves = in_turn(
        verbatim(f"{build.type} left, right;"),
        _call("x", name, ["&left", "depth - 1"], X),
        _call("x", name, ["&right", "depth - 1"], build.blend([X, Value("1")])),
        _mix_in(build, "left", "right"),
    )
    parameters = [f"{build.type} *cell", "int depth"]
    _define(build, name, parameters, halves.when("depth"), _set("cell[0]", X))
    source = Value.of(build.array("in", build.plain_axes(level)).at())
    target = build.array("out", build.plain_axes(level)).at()
    call = _call(target, name, [f"&{result}", _depth(build, level)], source)
    use = assign(target, build.blend([Value.of(target), Value.of(result)]))
    build.block(level).append(call.then(use))


def _accumulate(build: Builder, level: int, total: str, is_passed: bool) -> None:
    """The leaves add to a total, which starts again at some level and may be read too early."""
    leaf = update("cell[0]" if is_passed else total, "+", X, build.add_cycles)
    callee = _recursion(build, leaf, ["cell" if is_passed else ""] * 2)
    _invoke(build, level, callee, *([f"&{total}"] if is_passed else []), _depth(build, level))
    start = build.random.randint(0, level)
    build.prepend(start, _set(total, Value(NEUTRAL["+"])))
    build.keep(level if build.chance(0.2) else start, total)


def recursion_sum_global(build: Builder, level: int) -> None:
    _accumulate(build, level, _global(build, "total"), is_passed=False)


def recursion_sum_pointer(build: Builder, level: int) -> None:
    _accumulate(build, level, build.scalar("total"), is_passed=True)


def recursion_carried(build: Builder, level: int) -> None:
    """The leaves advance a state, which starts again at some level."""
    state = build.scalar("state")
    leaf = _set("cell[0]", build.blend([X, Value.of("cell[0]")])).then(_mix_in(build, "cell[0]"))
    callee = _recursion(build, leaf, ["cell"] * build.random.randint(1, 2))
    _invoke(build, level, callee, f"&{state}", _depth(build, level))
    build.prepend(build.random.randrange(level), _set(state, Value("1")))


def heap_temporary(build: Builder, level: int) -> None:
    """A block that each call allocates and frees. The allocator's own state is no dependence."""
    allocate = verbatim(f"{build.type} *work = malloc(length * sizeof *work);").then(_fill(build))
    if build.chance(0.3):
        allocate = in_turn(
            verbatim(f"{build.type} *work = calloc(length, sizeof *work);"),
            _set("work[at]", Value("0")).for_each("at", "length").written_as(""),
            _fill(build, "length / 2"),
        )
    use = _helper(build, "drain", [f"{build.type} *work", "int length"], _drain(build))
    body = [allocate, _call("x", use, ["work", "length"], X), verbatim("free(work);")]
    _invoke(
        build, level, _helper(build, "borrow", ["int length"], *body), _length(build, level, 12)
    )


def _with_workspace(build: Builder, level: int, *body: Statement) -> None:
    """Calls a helper with one block, which it gets as an argument or finds in a global."""
    length = _length(build, level, 12)
    if build.chance(0.6):
        callee = _helper(build, "reuse", [f"{build.type} *work", "int length"], *body)
        _invoke(build, level, callee, _workspace(build, 12), length)
        return
    pointer = build.global_name("workspace")
    build.nest.file_scope.append(f"{build.type} *{pointer};")
    block = build.heap_block(12)
    build.nest.setup.append(f"{pointer} = {block};")
    find = verbatim(f"{build.type} *work = {pointer};")
    _invoke(build, level, _helper(build, "reuse", ["int length"], find, *body), length)


def heap_workspace(build: Builder, level: int) -> None:
    _with_workspace(build, level, _fill(build), _drain(build))


def heap_leftovers(build: Builder, level: int) -> None:
    """A workspace that is read before it is filled, in whole or in one cell, or is shifted."""
    shift = _set("work[length - 1 - at]", Value.of("work[length - 2 - at]"))
    shift = shift.for_each("at", "length - 1")
    move = shift.written_as("memmove(work + 1, work, (length - 1) * sizeof *work);")
    bodies = [
        [_drain(build), _fill(build)],
        [_mix_in(build, "work[1]"), _fill(build), _drain(build)],
        [move, _set("work[0]", X), _drain(build)],
    ]
    _with_workspace(build, level, *build.random.choice(bodies))


def distant_call(build: Builder, level: int) -> None:
    """A helper reads a cell that is a large part of some loop's range away, or beyond its end."""
    axes = build.plain_axes(level)
    position = build.random.randrange(level)
    extent = axes[position].extent
    distance = int(extent * build.random.choice([0.1, 0.25, 0.5, 0.75, 1, 1]))
    # That loop's subscript comes first, so a cell beyond its range belongs to no iteration.
    axes.insert(0, axes.pop(position))
    subscript = axes[0].text
    for axis in axes[1:]:
        subscript = f"({subscript}) * {axis.extent} + {axis.text}"
    cells = math.prod(axis.extent for axis in axes)
    gap = build.global_name("gap")
    build.nest.file_scope.append(f"long {gap} = {distance * cells // extent};")
    ring = f"history[at % {gap}]"
    here = f"history[{cells} + at]"
    written, read = build.random.choice(
        [(ring, ring), *((here, f"history[{cells} + at {sign} {gap}]") for sign in "--+")]
    )
    body = [_mix_in(build, read), assign(written, X)]
    callee = _helper(build, "echo", [f"{build.type} *history", "long at"], *body)
    _invoke(build, level, callee, _workspace(build, 3 * cells), subscript)


CALLS: dict[Callable[[Builder, int], None], float] = {
    call_chain: 2,
    function_pointer: 2,
    libc_sort: 1.5,
    libc_string: 1,
    recursion_pure: 1,
    recursion_to_local: 1,
    recursion_sum_global: 1,
    recursion_sum_pointer: 1,
    recursion_carried: 1,
    heap_temporary: 1.5,
    heap_workspace: 1.5,
    heap_leftovers: 1.5,
    distant_call: 2.5,
}
