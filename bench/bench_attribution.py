"""Each hot function's share of user time, by kremperf and by perf watching the same run."""

from __future__ import annotations

import argparse
import bisect
import contextlib
import functools
import math
import random
import re
import shlex
import shutil
import sqlite3
from collections import Counter, defaultdict
from pathlib import Path

from bench.harness import KREMPERF, print_table, run, scratch

Function = tuple[str, int]  # its file, and its ELF address

HOT_SHARE = 0.02
QUERY = (
    "with recursive n(i) as (select 1 union all select i + 1 from n limit 2000000) "
    "select count(distinct i * 7919 % 1000003) from n"
)
WORKLOADS = [
    "xz -k -f -T1 words",
    f"sqlite3 :memory: '{QUERY}'",
    "/usr/bin/python3 -c 'print(sum(len(str(i * i)) for i in range(15000000)))'",
]


@functools.cache
def function_starts(path: str) -> list[int]:
    frames = run(["readelf", "--debug-dump=frames,no-follow-links", path]).output
    return sorted(int(start, 16) for start in re.findall(r" FDE .* pc=(\w+)\.\.", frames))


@functools.cache
def text_shift(path: str) -> int:
    """An ELF address in the executable segment, less its file offset."""
    segments = run(["readelf", "-lW", path]).output
    offset, address = re.findall(r"LOAD +(\w+) (\w+) .* R E ", segments)[0]
    return int(address, 16) - int(offset, 16)


def perf_counts(directory: Path, name: str) -> Counter[Function]:
    script = ["perf", "script", "--show-mmap-events", "-F", "comm,ip,dso"]
    file_starts: dict[str, int] = {}
    counts: Counter[Function] = Counter()
    for line in run(script, cwd=directory).output.splitlines():
        if line.split()[0] != name[:15]:
            continue
        if mapped := re.search(r"\[(\w+)\(\w+\) @ (\w+) .*r-xp (/.*)", line):
            file_starts[mapped[3]] = int(mapped[1], 16) - int(mapped[2], 16)
        elif (sample := re.search(r"(\w+) \((.*)\)$", line)) and sample[2] in file_starts:
            path, starts = sample[2], function_starts(sample[2])
            address = int(sample[1], 16) - file_starts[path] + text_shift(path)
            counts[path, starts[bisect.bisect(starts, address) - 1]] += 1
    return counts


def kremperf_times(profile: Path) -> dict[Function, tuple[float, float]]:
    """Each function's seconds, with its loops and inlined calls, and their variance."""
    owners: dict[int, Function] = {}
    times: dict[Function, tuple[float, float]] = defaultdict(lambda: (0, 0))
    with contextlib.closing(sqlite3.connect(profile)) as database:
        rows = database.execute(
            "select region.id, parent, kind = 1 and not is_inlined, path, address,"
            " coalesce(seconds, 0), coalesce(samples, 0) from region"
            " join string on string.id = region.build join build on build.id = string.text"
            " left join cost on cost.region = region.id order by region.id"
        )
        for region, parent, is_function, path, address, seconds, samples in rows:
            owner = owners[region] = (path, address) if is_function else owners[parent]
            total, variance = times[owner]
            times[owner] = total + seconds, variance + seconds**2 / max(samples, 1)
    return times


def compare(command: list[str], directory: Path) -> list[object]:
    perf = "perf record -q -N -e cpu-clock:u -F 1777 -o perf.data".split()
    run([*perf, KREMPERF, "record", *command], cwd=directory)
    name = Path(command[0]).name
    counts, times = perf_counts(directory, name), kremperf_times(directory / "kremperf.data")
    samples, seconds = counts.total(), sum(time for time, _ in times.values())
    gaps, errors = [], []
    for function, count in counts.items():
        share = count / samples
        if share >= HOT_SHARE:
            time, variance = times[function]
            gaps.append(abs(time / seconds - share))
            errors.append(gaps[-1] / math.sqrt(share / samples + variance / seconds**2))
    return [name, len(gaps), 100 * max(gaps), max(errors)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", default=WORKLOADS, help="each one quoted")
    commands = [shlex.split(command) for command in parser.parse_args().commands]
    with scratch() as directory:
        numbers = random.Random(1)
        words = (f"{numbers.paretovariate(0.3):.0f}"[:9] for _ in range(1_000_000))
        (directory / "words").write_text(" ".join(words))
        print_table(
            "Functions with 2% or more of the time, against perf",
            ["program", "functions", "largest gap, points", "largest gap, standard errors"],
            [compare(command, directory) for command in commands if shutil.which(command[0])],
        )


if __name__ == "__main__":
    main()
