"""How fast windows are traced, with their analysis, and how long `record` outlives the program."""

from __future__ import annotations

import argparse
import re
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

LOOPS = ["scatter", "stencil", "recursion", "library"]
WINDOW = re.compile(r"window of (\d+) instructions in ([\d.]+) ms")


def rate_of(log: str) -> float:
    """Millions of instructions for each second that the tracer and its snapshot used."""
    windows = WINDOW.findall(log)
    instructions = sum(int(count) for count, _ in windows)
    return instructions / 1e3 / sum(float(ms) for _, ms in windows) if windows else 0.0


def measure(name: str, command: Command, directory: Path, rounds: int) -> list[object]:
    record: Command = ["env", "G_MESSAGES_DEBUG=all", KREMPERF, "record", "-o", directory / "data"]
    runs = paired(
        {"bare": lambda: run(command), "recorded": lambda: run([*record, "--", *command])}, rounds
    )
    logs = [each.output for each in runs["recorded"]]
    return [
        name,
        round(median(log.count("snapshot of") for log in logs)),
        round(median(len(WINDOW.findall(log)) for log in logs)),
        median(map(rate_of, logs)),
        median_seconds(runs["recorded"]) - median_seconds(runs["bare"]),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", nargs="*", help="a program to trace instead of the built-in")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with scratch() as directory:
        program = compile_program(ROOT / "bench/programs/traced.c", directory / "p", "-O2 -g -lm")
        commands: dict[str, Command] = {name: [program, name] for name in LOOPS}
        if arguments.command:
            commands = {Path(arguments.command[0]).name: arguments.command}
        print_table(
            "Tracing",
            ["program", "snapshots", "windows", "million instructions a second", "added seconds"],
            [measure(name, each, directory, arguments.rounds) for name, each in commands.items()],
        )


if __name__ == "__main__":
    main()
