"""Compares predicted two-core speedups with measured ones, and times plan beside perf report."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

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

SOURCE = ROOT / "bench" / "programs" / "prediction.c"
KERNELS = ["compute", "half_serial", "short_entries", "streaming", "triangle"]


def with_pragmas(plan: dict[str, Any]) -> str:
    lines = SOURCE.read_text().splitlines()
    line_of: dict[int, int] = {region["id"]: region["line"] for region in plan["regions"]}
    for step in sorted(plan["plan"], key=lambda step: -line_of[step["region"]]):
        lines.insert(line_of[step["region"]] - 1, step["pragma"] or "")
    return "\n".join(lines) + "\n"


def compare(kernel: str, directory: Path) -> list[object]:
    flags = f"-O2 -g -DKERNEL={kernel} -lm"
    serial = compile_program(SOURCE, directory / kernel, flags)
    profile = directory / f"{kernel}.data"
    run([KREMPERF, "record", "-o", profile, serial])
    plan = json.loads(run([KREMPERF, "plan", "-i", profile, "--cores", "2", "--json"]).output)
    edited = directory / "edited.c"
    edited.write_text(with_pragmas(plan))
    parallel: Command = [
        "env",
        "OMP_NUM_THREADS=2",
        compile_program(edited, directory / "parallel", f"{flags} -fopenmp"),
    ]
    runs = paired({"serial": lambda: run([serial]), "parallel": lambda: run(parallel)})
    measured = median_ratio(*([each.seconds for each in runs[name]] for name in runs))
    likely = f"{plan['speedup_low']:.2f}-{plan['speedup_high']:.2f}"
    return [kernel, plan["speedup"], likely, measured, plan["speedup"] / measured]


def time_commands(directory: Path) -> list[list[object]]:
    profile, recording = directory / "triangle.data", directory / "perf.data"
    run(["perf", "record", "-F999", "--call-graph=dwarf", "-o", recording, directory / "triangle"])
    peer: Command = ["perf", "report", "--stdio", "-i", recording]
    rows: list[list[object]] = []
    for words in ["plan", "plan --json", "explain main", "report", "report --html page.html"]:
        ours: Command = [KREMPERF, *words.split(), "-i", profile]
        runs = paired({"ours": lambda: run(ours, directory), "peer": lambda: run(peer)})
        ratio = median_ratio(*([each.seconds for each in runs[name]] for name in runs))
        rows.append([words, 1000 * median_seconds(runs["ours"]), ratio])
    return rows


def main() -> None:
    with scratch() as directory:
        print_table(
            "Speedup on two cores",
            ["program", "predicted", "range", "measured", "predicted / measured"],
            [compare(kernel, directory) for kernel in KERNELS],
        )
        print_table(
            "Reading a profile", ["command", "ms", "/ perf report"], time_commands(directory)
        )


if __name__ == "__main__":
    main()
