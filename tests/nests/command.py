"""Compares kremperf's verdicts on random loop nests with the truth.

Fails where a loop is wrongly called parallel, or wrongly proved to carry a dependence.
"""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import fmean

from bench.harness import scratch
from tests.nests.code import Nest
from tests.nests.patterns import generate
from tests.nests.source import Program
from tests.nests.summary import MISSES, describe, miss_of, print_summary
from tests.nests.trial import Outcome, Workshop

BUILDS = [
    "gcc -O2",
    "clang -O2",
    "gcc -O3 -march=native",
    "gcc -O0",
    "clang -O3 -march=native",
    "gcc -O1",
    "gcc -O3",
    "clang -O0",
]
NESTS_IN_A_PROGRAM = 20


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--count", type=int, default=5000, help="how many nests")
    add("--first", type=int, default=0, help="the first nest's seed")
    add("--only", type=int, metavar="SEED", help="print one nest and every verdict on it")
    add("--pattern", help="keep the nests that use this pattern")
    add("--build", help="one compiler and its flags, instead of several in turn")
    add("--keep", type=Path, metavar="DIRECTORY", help="leave sources, programs and profiles here")
    add("--show", default="unsafe,misproved", help=f"misses to list: {','.join(MISSES)}, or all")
    add("--milliseconds", type=float, default=50, help="how long each nest runs")
    add("--record", default="-F 2000", metavar="OPTIONS", help="options for kremperf record")
    add("--jobs", type=int, default=max((os.cpu_count() or 1) // 2, 1), help="two cores each")
    add("--settled", type=float, default=0, metavar="SHARE", help="fail where fewer are settled")
    add("--rounds", type=int, default=1, help="until then, run the rest again for twice as long")
    return parser.parse_args()


def batches(options: argparse.Namespace) -> list[tuple[list[Nest], str]]:
    """A seed always gets the same build, so a nest that is run alone is compiled as before."""
    seeds = range(options.first, options.first + options.count)
    groups: dict[int, list[Nest]] = {}
    for nest in map(generate, seeds if options.only is None else [options.only]):
        if options.pattern is None or options.pattern in nest.features:
            groups.setdefault(nest.seed // NESTS_IN_A_PROGRAM, []).append(nest)
    return [(nests, options.build or BUILDS[key % len(BUILDS)]) for key, nests in groups.items()]


def settled_share(outcomes: Collection[Outcome]) -> float:
    """A loop that the compiler erased does not count, but one that was never sampled does."""
    return fmean([each.is_settled for each in outcomes if each.verdict != "erased"] or [0])


def weight(outcome: Outcome) -> tuple[bool, ...]:
    """Of two recordings of a loop, a fault stands, and otherwise the one that saw more."""
    is_unsafe = miss_of(outcome) == "unsafe"
    is_sampled = outcome.verdict != "unsampled"
    return is_unsafe, outcome.is_wrongly_proved, outcome.is_settled, outcome.is_seen, is_sampled


def compare_all(workshop: Workshop, options: argparse.Namespace) -> list[Outcome]:
    outcomes: dict[tuple[int, int], Outcome] = {}
    with ThreadPoolExecutor(options.jobs) as pool:
        built = list(pool.map(lambda work: workshop.build(*work), batches(options)))
        seeds = {nest.seed for batch in built for nest in batch.nests}
        for doublings in range(options.rounds):
            milliseconds = options.milliseconds * 2**doublings
            record = partial(workshop.compare, seeds=seeds, milliseconds=milliseconds)
            for outcome in chain.from_iterable(pool.map(record, built)):
                place = outcome.nest.seed, outcome.line
                outcomes[place] = max(outcome, outcomes.get(place, outcome), key=weight)
            if settled_share(outcomes.values()) >= options.settled:
                break
            seeds = {
                each.nest.seed
                for each in outcomes.values()
                if miss_of(each) in ("unknown", "unsampled")
            }
    return list(outcomes.values())


def main() -> None:
    options = parse_arguments()
    if options.only is not None:
        for number, line in enumerate(Program([generate(options.only)]).text.splitlines(), 1):
            print(f"{number:3} {line}")
    with scratch() as temporary:
        directory = (options.keep or temporary).resolve()
        directory.mkdir(parents=True, exist_ok=True)
        workshop = Workshop(directory, options.record.split())
        workshop.prepare()
        outcomes = compare_all(workshop, options)
    shown = MISSES if options.show == "all" else options.show.split(",")
    for outcome in outcomes:
        if options.only is not None or miss_of(outcome) in shown:
            print(describe(outcome))
    if options.only is None:
        print_summary(outcomes)
    if any(miss_of(each) == "unsafe" for each in outcomes):
        sys.exit("A loop was wrongly called parallel.")
    if any(each.is_wrongly_proved for each in outcomes):
        sys.exit("A parallel loop was proved to carry a dependence.")
    if settled_share(outcomes) < options.settled:
        sys.exit(f"Fewer than {options.settled:.0%} of the loops were settled.")
