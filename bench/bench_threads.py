"""How true `threads` and `model` are, and what --threads costs. It needs two idle cores.

The arguments choose among: losses, baselines, programs, model, overhead, and soak (10 minutes,
and so only when named).
"""

from __future__ import annotations

import json
import os
import statistics
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from bench.harness import (
    KREMPERF,
    ROOT,
    Command,
    compile_program,
    median_ratio,
    paired,
    print_table,
    run,
    scratch,
)

PROGRAMS = ROOT / "tests" / "programs"
KNOWN_LOSS = PROGRAMS / "known_loss.c"
# Each loss, with the category that should be largest, and its rounds and grain.
LOSSES = {
    "imbalance": ("load_imbalance", "60", "1000000"),
    "serial": ("insufficient_parallelism", "60", "1000000"),
    "lock": ("synchronization", "22", "1000000"),
}


def on_cores(count: int, command: Command) -> Command:
    cores = sorted(os.sched_getaffinity(0))[:count]
    return ["taskset", "-c", ",".join(map(str, cores)), *command]


def recorded(profile: Path, command: Command, *options: str) -> Command:
    return [KREMPERF, "record", "-o", profile, *options, "--", *command]


def record(profile: Path, cores: int, command: Command) -> str:
    return run(on_cores(cores, recorded(profile, command, "--threads"))).output


def ask(*arguments: str | Path) -> Any:
    return json.loads(run([KREMPERF, *arguments, "--json"]).output)


def largest_loss(answer: Any) -> str:
    lost: dict[str, float | None] = answer["lost"]
    return max(lost, key=lambda name: lost[name] or 0)


def percent_off(predicted: float, measured: float) -> str:
    return f"{100 * (predicted / measured - 1):+.1f}%"


def two_core_error(directory: Path, command: Command) -> str:
    """The time predicted from one core, against plain runs on two."""

    def predict() -> float:
        record(directory / "one.data", 1, command)
        answer = ask("threads", "-i", directory / "one.data", "--cores", "2")
        return float(answer["predicted_seconds"])

    times = paired({"predicted": predict, "ran": lambda: run(on_cores(2, command)).seconds}, 3)
    return percent_off(median_ratio(times["predicted"], times["ran"]), 1)


def runtimes(directory: Path) -> dict[str, Command]:
    threads = compile_program(KNOWN_LOSS, directory / "threads", "-O2 -g -pthread")
    commands: dict[str, Command] = {"pthreads": [threads]}
    for name, compiler in ("libgomp", "gcc"), ("libomp", "clang"):
        program = compile_program(KNOWN_LOSS, directory / name, "-O2 -g -fopenmp", compiler)
        commands[f"{name}, spinning"] = ["env", "OMP_WAIT_POLICY=active", program]
        commands[f"{name}, sleeping"] = ["env", "OMP_WAIT_POLICY=passive", program]
    return commands


def bench_losses(directory: Path) -> None:
    rows = []
    for runtime, program in runtimes(directory).items():
        for loss, (category, *size) in LOSSES.items():
            command = [*program, loss, "2", *size]
            wall, work = map(float, record(directory / "two.data", 2, command).split())
            answer = ask("threads", "-i", directory / "two.data")
            rows.append(
                [
                    runtime,
                    loss,
                    "yes" if largest_loss(answer) == category else "NO",
                    100 * (1 - work / (2 * wall)),
                    100 * (1 - answer["useful"]),
                    two_core_error(directory, command),
                ]
            )
    headings = ["runtime", "loss", "named", "own loss %", "found %", "two cores from one"]
    print_table("Known losses on two cores", headings, rows)


def bench_baselines(directory: Path) -> None:
    program = compile_program(KNOWN_LOSS, directory / "threads", "-O2 -g -pthread")
    rows = []
    for loss, *size in ("sharing", "10", "4000000"), ("bandwidth", "60", "0"):
        record(directory / "one.data", 1, [program, loss, "1", *size])
        record(directory / "two.data", 2, [program, loss, "2", *size])
        answer = ask("threads", "-i", directory / "two.data", "--baseline", directory / "one.data")
        shares = [100.0 * answer["lost"][name] for name in ("communication", "contention")]
        rows.append([loss, largest_loss(answer), *shares])
    headings = ["program", "largest loss", "communication %", "contention %"]
    print_table("Against a one-thread baseline", headings, rows)


def sample_file(path: Path, size: int) -> Path:
    """Machine code, which compresses at an even pace."""
    code = KREMPERF.read_bytes()[: 1 << 20]
    path.write_bytes((code * (size // len(code) + 1))[:size])
    return path


def quietly(command: str, path: Path) -> Command:
    return ["sh", "-c", f'exec {command} "$0" >/dev/null', path]


def bench_programs(directory: Path) -> None:
    run(["javac", "-d", directory, PROGRAMS / "Phases.java"])
    data = sample_file(directory / "data", 12 << 20)
    commands: dict[str, Command] = {
        "xz -T2": quietly("xz -T2 -0 -c", data),
        "pigz -p2": quietly("pigz -p2 -c", data),
        "Java": ["java", "-cp", directory, "Phases", "2"],
    }
    rows = [[name, two_core_error(directory, command)] for name, command in commands.items()]
    print_table("Other programs", ["program", "two cores from one"], rows)


def bench_model(directory: Path) -> None:
    megabytes, held_out = (1, 2, 4, 8), 32
    for size in (*megabytes, held_out):
        sample_file(directory / f"data{size}", size << 20)
    sweep = ["--sweep", "--sizes", ",".join(map(str, megabytes)), "--cores", "1,2"]
    program = quietly("pigz -p{p} -c", directory / "data{n}")
    questions = [f"--at=n={held_out},p={cores}" for cores in (1, 2)]
    model: Command = [KREMPERF, "model", "--json", *questions, *sweep, "-o", directory]
    rows = []
    for forecast in json.loads(run([*model, "--", *program]).output)["predictions"]:
        cores, predicted = forecast["p"], forecast["seconds"]
        command = quietly(f"pigz -p{cores} -c", directory / f"data{held_out}")
        measured = run(on_cores(cores, command)).seconds
        rows.append([cores, predicted, measured, percent_off(predicted, measured)])
    title = f"pigz on {held_out} MB, modelled from {megabytes[0]} to {megabytes[-1]} MB"
    print_table(title, ["cores", "predicted s", "ran s", "off"], rows)


def own_times(command: Command) -> tuple[float, float]:
    """The wall time, and each thread's time at work, by the program's own clock."""
    wall, work = map(float, run(on_cores(2, command)).output.split())
    return wall, work / 2


def bench_overhead(directory: Path) -> None:
    """Two threads meet 5,000 times a second, recorded with and without the library.

    A core's speed drifts by more than the cost, so each run's wall time is taken over its own work.
    Other load only ever adds to that, so the least of the rounds counts. A lucky round, in which
    sleeping threads seldom have to sleep, can move that, so the median is beside it.
    """
    rows = []
    for runtime, program in runtimes(directory).items():
        _, work = own_times([*program, "none", "2", "50", "1000000"])
        command = [*program, "none", "2", "250", str(round(1e6 * 200e-6 / (work / 50)))]
        profile = directory / "overhead.data"
        unloaded = recorded(profile, ["env", "-u", "LD_PRELOAD", *command], "--threads")
        trials: dict[str, Callable[[], tuple[float, float]]] = {
            "without": partial(own_times, unloaded),
            "with": partial(own_times, recorded(profile, command, "--threads")),
        }
        times = paired(trials, rounds=41)
        least = {name: min(wall / work for wall, work in runs) for name, runs in times.items()}
        middle = {
            name: statistics.median(wall / work for wall, work in runs)
            for name, runs in times.items()
        }
        rate = 500 / statistics.median(wall for wall, _ in times["without"])
        costs = [percent_off(each["with"], each["without"]) for each in (least, middle)]
        rows.append([runtime, rate, *costs])
    headings = ["runtime", "waits a second", "time, least round", "time, median round"]
    print_table("What the preloaded library costs", headings, rows)


def bench_soak(directory: Path) -> None:
    program = compile_program(PROGRAMS / "crowd.c", directory / "crowd", "-O2 -g -pthread")
    profile = directory / "crowd.data"
    rows = []
    for seconds in 60, 600:
        recording = run(recorded(profile, [program, "200", str(seconds), "2000"], "--threads"))
        answering = run([KREMPERF, "threads", "-i", profile, "--json"])
        predicted = json.loads(answering.output)["predicted_seconds"]
        size = profile.stat().st_size / 1e6
        rows.append([seconds, recording.peak_megabytes, size, answering.seconds, predicted])
    headings = ["run s", "recorder MB", "profile MB", "`threads` s", "replayed s"]
    print_table("200 threads, 2,000 hand-overs a second", headings, rows)


def main(names: Sequence[str]) -> None:
    for name in names or ("losses", "baselines", "programs", "model", "overhead"):
        with scratch() as directory:
            globals()[f"bench_{name}"](directory)


if __name__ == "__main__":
    main(sys.argv[1:])
