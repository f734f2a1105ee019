#!/usr/bin/env python3
"""Checks the shape of the tree: which way includes point, that none form a cycle, and folder sizes.

A module is a source file together with the header of the same name. The modules and subfolders of
each folder must be free of cycles. Run it from the top of the tree. docs/architecture.md explains
the layers.
"""

import collections
import graphlib
import pathlib
import re
import sys
from collections.abc import Iterator

MOST_FILES = 27

# What each directory may include beside itself and common/: directories, or single headers.
ALLOWED: dict[str, list[str]] = {
    "common": [],
    "bpf": [],
    "binary": [],
    "profile": [],
    "preload": ["sampler/sync/"],
    "sampler": ["binary/", "bpf/filter.h"],
    "static": ["binary/"],
    "trace": [
        "binary/",
        "static/cfg/cfg.h",
        "static/ir/",
        "static/loops/memory.h",
        "static/x86/decode.h",
    ],
    "fuse": [
        "binary/",
        "profile/",
        "sampler/",
        "static/analysis.h",
        "static/code.h",
        "trace/inspector.h",
        "trace/tracer.h",
    ],
    "planner": ["profile/"],
    "tuner": ["planner/", "preload/trial/board.h", "profile/"],
    "frontend": ["fuse/source/runtime_library.h", "planner/source/"],
    "agent": [
        "binary/",
        "bpf/filter.h",
        "fuse/",
        "profile/",
        "sampler/",
        "static/ir/host_latency.h",
    ],
    "cli": [
        "agent/",
        "fuse/",
        "planner/",
        "profile/",
        "sampler/",
        "trace/snapshot/snapshot.h",
        "tuner/",
    ],
}

# Recursive descent: statements hold expressions and declarations, which hold statements.
RECURSIVE_PARSERS = ("frontend/", "planner/source/fortran/")

Include = tuple[pathlib.Path, pathlib.Path]


def sources() -> Iterator[pathlib.Path]:
    for directory in ALLOWED:
        yield from sorted(pathlib.Path(directory).rglob("*.[ch]"))


def includes() -> Iterator[Include]:
    for source in sources():
        for name in re.findall(r'^#include "(.+)"', source.read_text(), re.MULTILINE):
            if pathlib.Path(name).exists():
                yield source, pathlib.Path(name)


def wrong_ways(edges: list[Include]) -> Iterator[str]:
    for source, header in edges:
        top = source.parts[0]
        if not str(header).startswith((f"{top}/", "common/", *ALLOWED[top])):
            yield f"{source} includes {header}, which {top}/ may not see"


def siblings(source: pathlib.Path, header: pathlib.Path) -> tuple[str, str] | None:
    """The two modules or folders, side by side in one folder, that an include runs between."""
    start, end = source.with_suffix("").parts, header.with_suffix("").parts
    for depth, (first, second) in enumerate(zip(start, end), 1):
        if first != second:
            return "/".join(start[:depth]), "/".join(end[:depth])
    return None


def cycles(edges: list[Include]) -> Iterator[str]:
    graph: dict[str, set[str]] = collections.defaultdict(set)
    for source, header in edges:
        pair = siblings(source, header)
        if pair and not all(str(path).startswith(RECURSIVE_PARSERS) for path in (source, header)):
            graph[pair[0]].add(pair[1])
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            cycle: list[str] = error.args[1][::-1]
            yield "include cycle: " + " -> ".join(cycle)
            graph[cycle[0]].discard(cycle[1])


def crowded_folders() -> Iterator[str]:
    everything = [*sources(), *pathlib.Path("tests").rglob("*.*")]
    sizes = collections.Counter(path.parent for path in everything if path.suffix != ".pyc")
    for folder, size in sorted(sizes.items()):
        if size > MOST_FILES:
            yield f"{folder}/ holds {size} files; split it by job"


def main() -> int:
    edges = list(includes())
    faults = [*wrong_ways(edges), *cycles(edges), *crowded_folders()]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
