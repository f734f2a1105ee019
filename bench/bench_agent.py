"""What the agent costs beside `perf record -F 99 -g`, and how it holds up. It needs root, and
watches only a cgroup that it makes."""

from __future__ import annotations

import argparse
import contextlib
import os
import random
import signal
import sqlite3
import subprocess
import time
from collections.abc import Callable, Iterator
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

PERF: Command = "perf record -q -N -F 99 -g -o perf.data".split()
SCRIPT = "import json, re\nfor _ in range(1500): re.sub('1', '2', json.dumps(list(range(2000))))"
WEEK = 7 * 24 * 3600


@contextlib.contextmanager
def own_cgroup() -> Iterator[Path]:
    mounts = (line.split() for line in Path("/proc/mounts").read_text().splitlines())
    path = Path(next(words[1] for words in mounts if words[2] == "cgroup2"))
    path /= f"kremperf-bench-{os.getpid()}"
    path.mkdir()
    try:
        yield path
    finally:
        path.rmdir()


def inside(cgroup: Path, command: Command) -> Command:
    return ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', cgroup, *command]


@contextlib.contextmanager
def background(command: Command, directory: Path) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, cwd=directory, stderr=subprocess.DEVNULL) as child:
        try:
            yield child
        finally:
            child.terminate()


def family(pid: int) -> list[Path]:
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [Path(f"/proc/{each}") for each in [pid, *children]]


def cpu_seconds(processes: list[Path]) -> float:
    # The kernel's number for the processor-time clock of a process.
    return sum(time.clock_gettime(~int(process.name) << 3 | 2) for process in processes)


def resident_megabytes(processes: list[Path]) -> float:
    pages = sum(int((process / "statm").read_text().split()[1]) for process in processes)
    return pages * os.sysconf("SC_PAGESIZE") / 2**20


def service_in(directory: Path) -> Path:
    return compile_program(ROOT / "tests/programs/service.c", directory / "service")


def stolen(directory: Path, cgroup: Path, seconds: float) -> None:
    """The pauses in a busy program. The agent runs throughout, and sees only its cgroup."""
    rounds = max(int(seconds / 6), 1)
    program: Command = [
        compile_program(ROOT / "bench/programs/pauses.c", directory / "pauses"),
        "2",
    ]
    commands = {"bare": program, "agent": inside(cgroup, program), "perf": [*PERF, *program]}

    def paused_percent(command: Command) -> float:
        return float(run(command, cwd=directory).output.split()[0]) / 20

    with background([KREMPERF, "agent", "--cgroup", cgroup], directory):
        time.sleep(1)
        trials = paired(
            {name: partial(paused_percent, each) for name, each in commands.items()}, rounds
        )
    bare = trials.pop("bare")
    rows = [[name, median(a - b for a, b in zip(each, bare))] for name, each in trials.items()]
    print_table("Time taken from a busy program", ["profiler", "% over a bare run"], rows)


def warm(directory: Path, cgroup: Path, seconds: float, program: Command = ()) -> None:
    """Each profiler's own cost while two processes are busy, after a first third to warm up."""
    command = inside(cgroup, program or [service_in(directory)])
    with contextlib.ExitStack() as stack:
        pids = ",".join(
            str(stack.enter_context(background(command, directory)).pid) for _ in range(2)
        )
        profilers: dict[str, Command] = {
            "agent": [KREMPERF, "agent", "--cgroup", cgroup],
            "agent --sampler perf": [
                KREMPERF,
                "agent",
                "--cgroup",
                cgroup,
                "--sampler=perf",
                "-o",
                "other",
            ],
            "perf": [*PERF, "-p", pids],
        }
        started = {
            name: stack.enter_context(background(each, directory))
            for name, each in profilers.items()
        }
        time.sleep(seconds / 3)
        families = {name: family(child.pid) for name, child in started.items()}
        before = {name: cpu_seconds(each) for name, each in families.items()}
        time.sleep(seconds * 2 / 3)
        rows = [
            [name, 150 * (cpu_seconds(each) - before[name]) / seconds, resident_megabytes(each)]
            for name, each in families.items()
        ]
    print_table("Own cost, once warm", ["profiler", "% of a core", "resident MB"], rows)


def soak(directory: Path, cgroup: Path, seconds: float) -> None:
    """10,000 short-lived processes in 20 minutes, or as many as that pace gives."""
    jobs: list[Command] = [
        ["sh", "-c", "i=0; while [ $i -lt 4000 ]; do i=$((i+1)); done"],
        ["awk", "BEGIN { for (i = 0; i < 200000; i++) s += i }"],
        ["sha256sum", KREMPERF],
        ["true"],
    ]
    count = int(seconds * 10000 / 1200)
    rows: list[list[object]] = []
    with background([KREMPERF, "agent", "--cgroup", cgroup], directory) as agent:
        start = time.monotonic()
        for index in range(1, count + 1):
            job = inside(cgroup, jobs[index % len(jobs)])
            subprocess.run(job, stdout=subprocess.DEVNULL, check=True)
            time.sleep(max(start + seconds * index / count - time.monotonic(), 0))
            if index % (count // 5) == 0:
                processes = family(agent.pid)
                descriptors = sum(len(os.listdir(process / "fd")) for process in processes)
                minutes = (time.monotonic() - start) / 60
                rows.append(
                    [
                        minutes,
                        index,
                        resident_megabytes(processes),
                        descriptors,
                        cpu_seconds(processes),
                    ]
                )
    print_table("Soak", ["minutes", "processes", "resident MB", "descriptors", "CPU s"], rows)


def end_of_last_window(store: Path) -> float:
    run([KREMPERF, "plan", "-i", store])
    with contextlib.closing(sqlite3.connect(store)) as database:
        assert database.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        return float(database.execute("SELECT max(start_time + seconds) FROM run").fetchone()[0])


def kills(directory: Path, cgroup: Path, seconds: float) -> None:
    """50 agents in turn on one store, each killed at a random moment of up to `seconds`."""
    generator = random.Random(1)
    losses = []
    with background(inside(cgroup, [service_in(directory)]), directory) as service:
        for _ in range(50):
            with background([KREMPERF, "agent", "--cgroup", cgroup], directory) as agent:
                started = time.time()
                time.sleep(generator.uniform(2, seconds))
                agent.send_signal(signal.SIGKILL)
                killed = time.time()
            losses.append(killed - max(end_of_last_window(directory / "kremperf.data"), started))
            assert service.poll() is None
    print_table(
        "kill -9",
        ["kills", "median s lost", "most s lost"],
        [[len(losses), median(losses), max(losses)]],
    )


def fill_week(store: Path, cgroups: int, step: int) -> int:
    """Repeats a recording's one run as windows, and returns its number of costed regions."""
    with contextlib.closing(sqlite3.connect(store)) as database, database:
        now = time.time()
        starts = range(int(now) - WEEK, int(now), step)
        columns = [row[1] for row in database.execute("PRAGMA table_info(run)")][1:]
        given = {"start_time": ":start", "cgroup": ":cgroup", "seconds": str(step)}
        database.executemany(
            f"INSERT INTO run SELECT NULL, {', '.join(given.get(name, name) for name in columns)}"
            " FROM run WHERE id = 1",
            ({"start": start, "cgroup": f"/{n}"} for start in starts for n in range(cgroups)),
        )
        columns = [f"cost.{row[1]}" for row in database.execute("PRAGMA table_info(cost)")][1:]
        database.execute(
            f"INSERT INTO cost SELECT run.id, {', '.join(columns)} FROM run, cost"
            " WHERE run.id > 1 AND cost.run = 1"
        )
        return int(database.execute("SELECT count(*) FROM cost WHERE run = 1").fetchone()[0])


def week(directory: Path, _cgroup: Path, _seconds: float) -> None:
    """`plan` over a synthetic week, as the agent's retention leaves it."""
    weeks: list[tuple[int, int, Command]] = [
        (1, 8, ["timeout", "1", service_in(directory)]),
        (20, 1800, ["python3", "-c", SCRIPT]),
    ]
    rows = []
    for cgroups, step, program in weeks:
        store = directory / f"week{cgroups}.data"
        subprocess.run([KREMPERF, "record", "-o", store, *program], capture_output=True)
        regions = fill_week(store, cgroups, step)
        with background(["sleep", "60"], directory) as idle:
            run([KREMPERF, "agent", "--pid", str(idle.pid), "--duration=1s", "-o", store])
        plans = paired(
            {
                since: partial(run, [KREMPERF, "plan", "-i", store, "--since", since])
                for since in ("1h", "7d")
            },
            3,
        )
        rows.append(
            [cgroups, cgroups * WEEK // step, regions, *map(median_seconds, plans.values())]
        )
    print_table(
        "A week of windows",
        ["cgroups", "windows", "regions in each", "--since 1h, s", "--since 7d, s"],
        rows,
    )


PARTS: dict[str, tuple[Callable[[Path, Path, float], None], float]] = {
    "stolen": (stolen, 60),
    "warm": (warm, 150),
    "week": (week, 0),
    "interpreter": (partial(warm, program=["python3", "-c", f"while True: exec({SCRIPT!r})"]), 300),
    "soak": (soak, 1200),
    "kills": (kills, 24),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=PARTS, action="append", help="default: the first three")
    parser.add_argument("--seconds", type=float)
    options = parser.parse_args()
    if os.geteuid() != 0:
        print("bench_agent is skipped: it needs root")
        return
    for name in options.part or list(PARTS)[:3]:
        part, seconds = PARTS[name]
        with scratch() as directory, own_cgroup() as cgroup:
            part(directory, cgroup, options.seconds or seconds)


if __name__ == "__main__":
    main()
