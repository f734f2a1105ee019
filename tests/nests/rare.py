"""Turns a seed into a loop of a million iterations, of which exactly two conflict.

Iteration i reads cell `from(i)` and writes cell `to(i)`. The cells that are read and those that are
written are apart, and each is used once, until one of them is moved onto another iteration's.
"""

from __future__ import annotations

import random
from dataclasses import dataclass
from string import Template

ITERATIONS = 1_000_000
ENTRIES = 4
KINDS = ["flow", "anti", "output"]
BUILDS = [
    f"{compiler} {flags}"
    for flags in ("-O2", "-O3 -march=native", "-O0", "-O3", "-O1")
    for compiler in ("gcc", "clang")
]


@dataclass(frozen=True)
class Element:
    """A cell's type, how `x` becomes a number, and how the number `h` becomes a cell."""

    declaration: str
    number: str
    cell: str


ELEMENTS = {
    "1 byte": Element("uint8_t", "x", "h"),
    "2 bytes": Element("uint16_t", "x", "h"),
    "3 bytes": Element("struct { uint8_t r, g, b; }", "x.r + x.g + x.b", "{h, h >> 8, h >> 16}"),
    "4 bytes": Element("uint32_t", "x", "h"),
    "float": Element("float", "(int)x", "(int)(h >> 8)"),
    "8 bytes": Element("uint64_t", "x ^ x >> 32", "h * 0x100000001u"),
    "double": Element("double", "(int)x", "(int)(h >> 1)"),
    "12 bytes": Element("struct { uint32_t x, y, z; }", "x.x + x.y + x.z", "{h, h >> 3, ~h}"),
    "16 bytes": Element("struct { double re, im; }", "(int)(x.re + x.im)", "{h >> 2, h >> 9}"),
}


@dataclass(frozen=True)
class Route:
    """How an iteration reaches its cells. `prepare` runs before each entry, after the tables."""

    body: str
    declarations: str = ""
    prepare: str = ""
    has_tables: bool = True


ROUTES = {
    "index arrays": Route("cells[to[i]] = next(cells[from[i]], i);"),
    "pointer tables": Route(
        "*target[i] = next(*source[i], i);",
        "static Cell *target[N], *source[N];",
        "for (int i = 0; i < N; i++) target[i] = cells + to[i], source[i] = cells + from[i];",
    ),
    "records": Route(
        "*link[i].target = next(*link[i].source, i);",
        "static struct { Cell *source; char name[8]; Cell *target; } link[N];",
        "for (int i = 0; i < N; i++) link[i].target = cells + to[i], "
        "link[i].source = cells + from[i];",
    ),
    "callee": Route(
        "put(cells + to[i], next(cells[from[i]], i));",
        "APART void put(Cell *place, Cell value) { *place = value; }",
    ),
    "function pointer": Route(
        "move[i & 1](cells + to[i], cells + from[i], i);",
        "static void even(Cell *out, const Cell *in, int i) { *out = next(*in, i); }\n"
        "static void odd(Cell *out, const Cell *in, int i) { *out = next(*in, -i); }\n"
        "void (*move[2])(Cell *, const Cell *, int) = {even, odd};",
    ),
    "recursion": Route(
        "descend(cells + to[i], cells[from[i]], i, i % 3);",
        "APART void descend(Cell *out, Cell value, int i, int depth) {\n"
        "    if (depth) descend(out, value, i + 1, depth - 1); else *out = next(value, i);\n"
        '    __asm__ volatile("");\n}',
    ),
    "memcpy": Route(
        "Cell value; memcpy(&value, cells + from[i], width); value = next(value, i); "
        "memcpy(cells + to[i], &value, width);",
        "size_t width;",
        "width = sizeof(Cell);",
    ),
    "heap scratch": Route(
        "Cell *scratch = obtain(cells[from[i]]); cells[to[i]] = next(*scratch, i); free(scratch);",
        "APART Cell *obtain(Cell value) { Cell *p = malloc(sizeof *p); *p = value; return p; }",
    ),
    "inner loop": Route(
        "for (int k = 0; k < length[i]; k++) cells[to[i] + k] = next(cells[from[i] + k], i);",
        "static uint8_t length[N];",
        "memset(length, 1, N);",
    ),
    "rare branch": Route(
        "Cell *out = cells + i, *in = cells + N + i; "
        "if (i == odd_one) out = cells + odd_to, in = cells + odd_from; *out = next(*in, i);",
        has_tables=False,
    ),
    # Two ranges that share one end: only the first and the last iteration can meet.
    "shifted pointers": Route(
        "low[i] = next(high[i], i); spare[i] = next(high[i], -i);",
        "Cell *low, *high, *spare;",
        "low = cells + N, high = cells + 3 * N, spare = cells + 4 * N; if (conflicts) $shift;",
        has_tables=False,
    ),
}
SHIFTS = {
    "flow": "high = low - (N - 1)",
    "anti": "high = low + (N - 1)",
    "output": "spare = low + (N - 1)",
}
ORDERS = ["i", "N - 1 - i", "i ^ 5", "i % 1000 * 1000 + i / 1000", "i * 7L % N"]

PROGRAM = Template(
    """\
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define APART __attribute__((noinline))
enum { N = $iterations };
typedef $declaration Cell;
static int to[N], from[N];
int odd_one, odd_to, odd_from;
static inline uint32_t number(Cell x) { return $number; }
static inline uint32_t stir(uint32_t h) { return (h ^ h >> 15) * 0x2c1b3c6du + 1; }
static inline Cell next(Cell x, int i) {
    uint32_t h = stir(stir(stir(stir(stir(stir(number(x) + i))))));
    Cell result = $cell;
    return result;
}
$declarations
APART void sweep(Cell *cells, int n) {
    for (int i = 0; i < n; i++) {
        $body
    }
}
APART void prepare(Cell *cells, int conflicts) {
    for (int i = 0; i < N; i++) to[i] = $order, from[i] = N + ($order);
    if (conflicts) $moved = $onto;
    odd_one = conflicts ? $mover : -1, odd_to = to[$mover], odd_from = from[$mover];
    $prepare
}
int main(int argc, char **argv) {
    Cell *cells = $storage;
    uint32_t check = 0;
    for (int entry = 0; entry < $entries; entry++) {
        prepare(cells, argc > 1 && entry >= $first_entry);
        sweep(cells, argc > 9 ? argc : N);
        check = stir(check) + number(cells[to[$first]]) + number(cells[to[$second]]);
        cells[N + entry] = next(cells[entry], check);
    }
    printf("%u\\n", check);
}
"""
)


@dataclass(frozen=True)
class RareConflict:
    """A program that has its conflict when it is given an argument, and none without."""

    seed: int
    route: str
    kind: str
    element: str
    build: str
    pair: tuple[int, int]
    is_late: bool
    text: str

    @property
    def line(self) -> int:
        return self.text[: self.text.index("for (int i = 0; i < n;")].count("\n") + 1

    def __str__(self) -> str:
        entries = "the last entry" if self.is_late else "each entry"
        return (
            f"seed {self.seed}: {self.route}, {self.kind}, {self.element}, {self.build}, "
            f"iterations {self.pair[0]} and {self.pair[1]} of {entries}"
        )


def choose_pair(chance: random.Random) -> tuple[int, int]:
    """Favours the ends, where compilers peel, and neighbours, which share a vector."""
    last = ITERATIONS - 1
    near = chance.randint(1, 7)
    inner = chance.randrange(100, last - 5000)
    head, tail = chance.randrange(4), last - chance.randrange(4)
    return chance.choice(
        [
            (head, head + near),
            (tail - near, tail),
            (head, tail),
            (head, inner),
            (inner, tail),
            (inner, inner + 1),
            (inner, inner + near),
            (inner, inner + chance.randint(8, 4096)),
            (inner, chance.randint(inner + 1, last)),
        ]
    )


def generate(seed: int) -> RareConflict:
    """Routes, kinds and builds take turns, in periods that share no factor."""
    chance = random.Random(seed)
    name = list(ROUTES)[seed % len(ROUTES)]
    route, kind = ROUTES[name], KINDS[seed % len(KINDS)]
    element = chance.choice(list(ELEMENTS))
    first, second = (0, ITERATIONS - 1) if "$shift" in route.prepare else choose_pair(chance)
    mover, other = (first, second) if kind == "anti" else (second, first)
    is_late = chance.random() < 0.4
    is_on_heap = chance.random() < 0.6
    text = PROGRAM.substitute(
        vars(ELEMENTS[element]),
        iterations=ITERATIONS,
        entries=ENTRIES,
        declarations=route.declarations
        if is_on_heap
        else f"{route.declarations}\nCell all[5 * N];",
        storage="calloc(5 * N, sizeof(Cell))" if is_on_heap else "all",
        body=route.body,
        prepare=Template(route.prepare).substitute(shift=SHIFTS[kind]),
        order=chance.choice(ORDERS) if route.has_tables else "i",
        moved=f"{'to' if kind == 'output' else 'from'}[{mover}]",
        onto=f"to[{other}]",
        mover=mover,
        first=first,
        second=second,
        first_entry=ENTRIES - 1 if is_late else 0,
    )
    build = BUILDS[seed % len(BUILDS)]
    return RareConflict(seed, name, kind, element, build, (first, second), is_late, text)
