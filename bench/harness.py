"""What the benches share: measured runs, paired rounds, medians, and tables of ratios."""

from __future__ import annotations

import contextlib
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar, Union

ROOT = Path(__file__).resolve().parent.parent
KREMPERF = Path(os.environ.get("KREMPERF", ROOT / "build" / "kremperf"))

Command = Sequence[Union[str, Path]]
Result = TypeVar("Result")


@dataclass(frozen=True)
class Run:
    """One finished command. Time and memory include the children that it waited for."""

    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    output: str
    errors: str


def run(command: Command, cwd: Path | None = None) -> Run:
    """Runs a command, and raises where it fails."""
    with scratch() as directory:
        output, errors, memory = directory / "out", directory / "err", directory / "memory"
        # A child of Python would start with Python's peak memory, so GNU time measures that.
        timed: Command = ["time", "--format=%M", f"--output={memory}", *command]
        with output.open("wb") as out, errors.open("wb") as err:
            start = time.perf_counter()
            child = subprocess.Popen(
                timed, cwd=cwd, stdin=subprocess.DEVNULL, stdout=out, stderr=err
            )
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        complaints = errors.read_text(errors="replace")
        if child.returncode != 0:
            words = " ".join(map(str, command))
            raise RuntimeError(f"{words} exited with {child.returncode}:\n{complaints}")
        return Run(
            seconds=seconds,
            cpu_seconds=usage.ru_utime + usage.ru_stime,
            peak_megabytes=int(memory.read_text()) / 1024,
            output=output.read_text(errors="replace"),
            errors=complaints,
        )


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """A directory that is removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="kremperf-bench-") as name:
        yield Path(name)


def compile_program(
    source: Path, program: Path, flags: str = "-O2 -g", compiler: str = "gcc"
) -> Path:
    """Builds one source file. The flags come last, so they may name libraries."""
    run([compiler, source, "-o", program, *flags.split()])
    return program


def paired(trials: Mapping[str, Callable[[], Result]], rounds: int = 5) -> dict[str, list[Result]]:
    """Runs every trial once a round, in alternating order, so that drift hits all alike."""
    results: dict[str, list[Result]] = {name: [] for name in trials}
    for index in range(rounds):
        for name in reversed(list(trials)) if index % 2 else trials:
            results[name].append(trials[name]())
    return results


def median_seconds(runs: Sequence[Run]) -> float:
    return statistics.median(each.seconds for each in runs)


def median_ratio(ours: Sequence[float], peer: Sequence[float]) -> float:
    """The median of the ratios within each round."""
    return statistics.median(mine / theirs for mine, theirs in zip(ours, peer))


def print_table(title: str, headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Prints Markdown, as docs/measurements.md holds it. Floats get three significant digits."""
    cells = [list(headings), *([_cell(value) for value in row] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells)]
    cells.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for line in cells:
        print("| " + " | ".join(map(str.ljust, line, widths)) + " |", flush=True)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return str(value)
