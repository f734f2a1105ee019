"""Times every command on a small input, and with ten times the run length, threads and code."""

from __future__ import annotations

import argparse
import shlex
import statistics
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.harness import (
    KREMPERF,
    ROOT,
    Command,
    compile_program,
    median_ratio,
    median_seconds,
    paired,
    print_table,
    run,
    scratch,
)

PERF_RECORD = "perf record -q -N -e cpu-clock -F 999 --call-graph dwarf -o perf.data".split()
PERF_REPORT = "perf report --stdio -i perf.data".split()
# Seconds for the agent to attach before the program's threads crowd it out.
AGENT_HEAD_START = 0.2


@dataclass(frozen=True)
class Workload:
    seconds: float
    threads: int
    functions: int


WORKLOADS = {
    "small": Workload(0.3, 2, 100),
    "10x run": Workload(3, 2, 100),
    "10x threads": Workload(0.3, 20, 100),
    "10x code": Workload(0.3, 2, 1000),
    "large (all)": Workload(3, 20, 1000),
}


def build(directory: Path, functions: int) -> Path:
    source = directory / "kernels.c"
    numbers = " ".join(f"X({number})" for number in range(functions))
    template = ROOT / "bench" / "programs" / "kernels.c"
    source.write_text(f'#define KERNELS(X) {numbers}\n#include "{template}"\n')
    return compile_program(source, directory / "kernels", "-O2 -g -pthread")


def commands(program: Path, workload: Workload) -> dict[str, Command]:
    """Each leaves behind what the later ones read."""
    subject = [str(program), str(workload.seconds), str(workload.threads)]
    agent = shlex.join([str(KREMPERF), "agent", "-o", "agent.data", "--pid"])
    delayed = f"sleep {AGENT_HEAD_START}; exec {shlex.join(subject)}"
    ours: dict[str, Command] = {
        "record": ["record", *subject],
        "record --threads": ["record", "--threads", "-o", "threads.data", *subject],
        "plan": ["plan"],
        "report": ["report"],
        "report --html": ["report", "--html", "report.html"],
        "explain": ["explain", "work"],
        "export": ["export", "--pprof", "-o", "profile.pb.gz"],
        "threads": ["threads", "-i", "threads.data", "--cores", "64"],
        "analyze": ["analyze", program],
        "import": ["import", "perf.data", "-o", "imported.data"],
        "doctor": ["doctor"],
    }
    return {
        "perf record": [*PERF_RECORD, *subject],
        "perf report": PERF_REPORT,
        **{name: [KREMPERF, *words] for name, words in ours.items()},
        "agent": ["sh", "-c", f"rm -f agent.data*; ({delayed}) & exec {agent} $!"],
    }


def model_command(directory: Path, program: Path, workload: Workload) -> Command:
    """Records five problem sizes, to be fitted."""
    profiles = []
    for size in range(1, 6):
        profiles.append(f"n{size}.data")
        record = ["record", "--threads", "--param", f"n={size}", "-o", profiles[-1]]
        subject = [str(program), str(workload.seconds * size / 5), str(workload.threads)]
        run([KREMPERF, *record, *subject], directory)
    return [KREMPERF, "model", *profiles]


def measure(workload: Workload, rounds: int) -> dict[str, str]:
    """Time and peak memory by command. Those that run the program show the time that they add."""
    cells = {}
    with scratch() as directory:
        program = build(directory, workload.functions)
        model = model_command(directory, program, workload)
        for name, command in {**commands(program, workload), "model": model}.items():
            runs = [run(command, directory) for _ in range(rounds)]
            seconds = median_seconds(runs)
            if "record" in name:
                seconds -= workload.seconds
            elif name == "agent":
                seconds -= workload.seconds + AGENT_HEAD_START
            megabytes = statistics.median(each.peak_megabytes for each in runs)
            cells[name] = f"{seconds * 1e3:.0f} ms, {megabytes:.0f} MB"
    return cells


def compare_with_perf(program: list[str], rounds: int) -> None:
    """What recording and then reading the profile adds to a real program's time."""
    with scratch() as directory:

        def seconds(*steps: Command) -> float:
            return sum(run(step, directory).seconds for step in steps)

        times = paired(
            {
                "alone": partial(seconds, program),
                "ours": partial(seconds, [KREMPERF, "record", *program], [KREMPERF, "plan"]),
                "perf": partial(seconds, [*PERF_RECORD, *program], PERF_REPORT),
            },
            rounds,
        )
    alone = statistics.median(times["alone"])
    ours, perf = ([total - alone for total in times[name]] for name in ("ours", "perf"))
    print_table(
        shlex.join(program),
        ["alone s", "record and plan add s", "perf record and report add s", "ratio"],
        [[alone, statistics.median(ours), statistics.median(perf), median_ratio(ours, perf)]],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--workload", choices=WORKLOADS, action="append", help="only these")
    parser.add_argument("program", nargs="*", help="compare with perf on this command instead")
    options = parser.parse_args()
    if options.program:
        compare_with_perf(options.program, options.rounds)
        return
    names = options.workload or list(WORKLOADS)
    columns = [measure(WORKLOADS[name], options.rounds) for name in names]
    rows = [[command, *(column[command] for column in columns)] for command in columns[0]]
    print_table("Time and peak memory", ["command", *names], rows)


if __name__ == "__main__":
    main()
