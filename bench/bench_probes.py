"""How often probes find a dependence that only they can see, by how rare it is."""

from __future__ import annotations

import argparse
import json
from collections import Counter
from pathlib import Path

from bench.harness import KREMPERF, compile_program, print_table, run, scratch

SOURCE = Path(__file__).parent.parent / "tests/programs/doubtful.c"
KERNELS = ["lookup", "scatter", "rows"]
PERIODS = [0, 20, 100, 1000]
KINDS = {"doall": "parallel", "reduction": "parallel", "unknown": "unknown"}


def judge(program: Path, kernel: str, period: int, seconds: float) -> tuple[str, int]:
    """What the kernel's outer loop was called, and the hits that the recording spent."""
    profile = program.with_suffix(".data")
    run([KREMPERF, "record", "-o", profile, program, kernel, str(period), str(seconds)])
    plan = json.loads(run([KREMPERF, "plan", "-i", profile, "--json"]).output)
    loops = [r for r in plan["regions"] if r["kind"] == "loop" and r["function"] == kernel]
    return KINDS.get(loops[0]["verdict"], "found"), int(plan["run"]["probe_hits"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="of each kernel at each rate")
    parser.add_argument("--seconds", type=float, default=1, help="how long each run takes")
    options = parser.parse_args()
    rows = []
    with scratch() as directory:
        program = compile_program(SOURCE, directory / "doubtful", "-O2 -g -lm")
        for period in PERIODS:
            results = [
                judge(program, kernel, period, options.seconds)
                for kernel in KERNELS
                for _ in range(options.runs)
            ]
            counts = Counter(kind for kind, _ in results)
            rows.append(
                [f"1 in {period}" if period else "none", str(len(results))]
                + [str(counts[kind]) for kind in ("found", "unknown", "parallel")]
                + [str(max(hits for _, hits in results))]
            )
    headings = ["conflicts", "runs", "found", "unknown", "called parallel", "most hits"]
    print_table("Dependences that only probes can see", headings, rows)


if __name__ == "__main__":
    main()
