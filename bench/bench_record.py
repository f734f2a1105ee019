"""What recording costs, beside `perf record -F 999 --call-graph dwarf`."""

from __future__ import annotations

import argparse
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from bench.harness import (
    KREMPERF,
    ROOT,
    Command,
    compile_program,
    median_seconds,
    paired,
    print_table,
    run,
    scratch,
)

PROFILERS: dict[str, Command] = {
    "bare": [],
    "kremperf": [KREMPERF, "record", "-o", "kremperf.data"],
    "no snapshots": [KREMPERF, "record", "--probe-budget", "0", "-o", "no snapshots.data"],
    "perf": "perf record -q -N -F 999 --call-graph dwarf -o perf.data".split(),
}


@dataclass(frozen=True)
class Trial:
    paused_ms: float
    added_ms: float
    own_cpu_ms: float
    peak_megabytes: float


def measure(profiler: Command, program: Path, seconds: float, megabytes: int = 0) -> Trial:
    done = run([*profiler, program, str(seconds), str(megabytes)], cwd=program.parent)
    paused_ms, program_cpu_ms = map(float, done.output.split())
    return Trial(
        paused_ms=paused_ms,
        added_ms=1000 * (done.seconds - seconds),
        own_cpu_ms=1000 * done.cpu_seconds - program_cpu_ms,
        peak_megabytes=done.peak_megabytes,
    )


def compare(program: Path, seconds: float, megabytes: int, rounds: int) -> list[list[object]]:
    trials = paired(
        {
            name: partial(measure, words, program, seconds, megabytes)
            for name, words in PROFILERS.items()
        },
        rounds,
    )
    bare_ms = median(trial.paused_ms for trial in trials.pop("bare"))
    return [
        [
            f"{seconds:g} s",
            name,
            median(trial.paused_ms for trial in runs) - bare_ms,
            median(trial.added_ms for trial in runs),
            median(trial.own_cpu_ms for trial in runs),
            median(trial.peak_megabytes for trial in runs),
            (program.parent / f"{name}.data").stat().st_size / 1024,
        ]
        for name, runs in trials.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", nargs="*", type=float, default=[1, 10])
    parser.add_argument("--megabytes", type=int, default=0, help="that the program keeps writing")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with scratch() as directory:
        program = compile_program(ROOT / "bench/programs/pauses.c", directory / "pauses")
        measure(PROFILERS["kremperf"], program, 0.1)  # fills the calibration caches
        print_table(
            "The cost of recording",
            ["run", "profiler", "lost ms", "added wall ms", "own CPU ms", "peak MB", "file KB"],
            [
                row
                for each in arguments.seconds
                for row in compare(program, each, arguments.megabytes, arguments.rounds)
            ],
        )
        plans = [run([KREMPERF, "plan"], cwd=directory) for _ in range(5)]
        print(f"\nplan takes {1000 * median_seconds(plans):.1f} ms")


if __name__ == "__main__":
    main()
