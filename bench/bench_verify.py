"""What `verify` costs in time and memory, against the bare run and beside ThreadSanitizer."""

from __future__ import annotations

import argparse
import re
import shutil
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from bench import harness
from bench.harness import KREMPERF, ROOT, Command, Run

COMPILERS = {".c": "gcc", ".cpp": "g++", ".f90": "gfortran"}
KINDS = {"pointers": "long entries", "entries": "80,000 short entries", "table": "an index table"}


@dataclass(frozen=True)
class Subject:
    name: str
    bare: Command
    sanitized: Command | None


def build(source: Path, directory: Path) -> tuple[Path, Path]:
    """The program as usual, and under ThreadSanitizer. A source may name its own flags."""
    own = " ".join(re.findall(r"^(?://|!) flags:(.*)", source.read_text(), re.M))
    plain, sanitized = directory / source.stem, directory / f"{source.stem}.tsan"
    for program, flags in ((plain, ""), (sanitized, "-fsanitize=thread")):
        compiler = COMPILERS[source.suffix]
        command: Command = [compiler, source, "-o", program, *f"-O2 -g {flags} -lm {own}".split()]
        harness.run(command, cwd=directory)
    return plain, sanitized


def subjects(paths: list[Path], directory: Path) -> Iterator[Subject]:
    if not paths:
        plain, sanitized = build(ROOT / "bench" / "programs" / "scattered.c", directory)
        for kind, name in KINDS.items():
            yield Subject(name, [plain, kind], [sanitized, kind])
    for path in paths:
        if path.suffix in COMPILERS:
            plain, sanitized = build(path.resolve(), directory)
            yield Subject(path.name, [plain], [sanitized])
        else:
            yield Subject(path.name, [path.resolve()], None)


def measure(subject: Subject, directory: Path, rounds: int) -> dict[str, list[Run]]:
    recorded, profile = directory / "recorded.data", directory / "kremperf.data"
    harness.run([KREMPERF, "record", "-o", recorded, "--", *subject.bare], cwd=directory)

    def verify() -> Run:
        shutil.copy(recorded, profile)
        return harness.run([KREMPERF, "verify", "--cores", "8", *subject.bare], cwd=directory)

    trials: dict[str, Callable[[], Run]] = {
        "bare": lambda: harness.run(subject.bare, cwd=directory),
        "verify": verify,
    }
    if subject.sanitized:
        # ThreadSanitizer refuses the address layouts that newer kernels may choose.
        sanitized: Command = ["setarch", "-R", *subject.sanitized]
        trials["tsan"] = lambda: harness.run(sanitized, cwd=directory)
    return harness.paired(trials, rounds)


def slowdown(runs: dict[str, list[Run]], name: str) -> float:
    return harness.median_ratio(
        [each.seconds for each in runs[name]], [each.seconds for each in runs["bare"]]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", type=Path, help="sources, or built programs")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    rows: list[list[object]] = []
    slowdowns: dict[str, list[float]] = {"verify": [], "tsan": []}
    with harness.scratch() as directory:
        for subject in subjects(arguments.programs, directory):
            runs = measure(subject, directory, arguments.rounds)
            row: list[object] = [subject.name, harness.median_seconds(runs["bare"])]
            for name, values in slowdowns.items():
                values += [slowdown(runs, name)] if name in runs else []
                row.append(values[-1] if name in runs else "-")
            for name in ("bare", *slowdowns):
                row.append(runs[name][0].peak_megabytes if name in runs else "-")
            outcome = runs["verify"][0].errors.splitlines()[-1]
            rows.append([*row, re.sub("^kremperf: |; added.*", "", outcome)])
    means = [statistics.geometric_mean(values) if values else "-" for values in slowdowns.values()]
    harness.print_table(
        "Slowdown, and the peak memory of the largest process",
        ["program", "bare s", "verify", "TSan", "bare MB", "verify MB", "TSan MB", "outcome"],
        [*rows, ["geometric mean", "", *means, "", "", "", ""]],
    )


if __name__ == "__main__":
    main()
