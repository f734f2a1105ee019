"""Predicted against measured cycles on twenty recurrences, with llvm-mca's prediction beside."""

from __future__ import annotations

import argparse
import json
import re
import statistics
from pathlib import Path

from bench.harness import KREMPERF, ROOT, compile_program, print_table, run, scratch

SOURCE = ROOT / "bench" / "programs" / "recurrences.c"
FLAGS = "-O2 -fno-math-errno -fno-tree-vectorize"
MCA_ITERATIONS = 1000


def recurrence_names() -> list[str]:
    generated = re.findall(r"^(?:DOUBLES|FLOATS|WORDS)\((\w+),", SOURCE.read_text(), re.MULTILINE)
    return [*generated, "through_memory"]


def loop_body(assembly: str, function: str) -> str:
    """From a label to the branch back to it."""
    code = assembly.partition(f"\n{function}:")[2].partition(".cfi_endproc")[0]
    loop = re.search(r"^(\.L\d+):\n.*\tj\w+\t\1\n", code, re.MULTILINE | re.DOTALL)
    if not loop:
        raise RuntimeError(f"{function} has no loop")
    return loop.group()


def mca_cycles(body: str, processor: str, directory: Path) -> float:
    path = directory / "loop.s"
    path.write_text(body)
    report = run(["llvm-mca", f"-mcpu={processor}", f"-iterations={MCA_ITERATIONS}", path]).output
    return int(report.partition("Total Cycles:")[2].split()[0]) / MCA_ITERATIONS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", default="native", help="the processor that llvm-mca models")
    parser.add_argument("--flags", default="", help="more flags for gcc")
    options = parser.parse_args()
    flags = f"{FLAGS} {options.flags}"
    names = recurrence_names()
    with scratch() as directory:
        program = compile_program(SOURCE, directory / "loops", f"{flags} -g -rdynamic -lm")
        assembly = compile_program(SOURCE, directory / "loops.s", f"{flags} -S").read_text()
        measured = [float(line.split()[1]) for line in run([program, *names]).output.splitlines()]
        loops = json.loads(run([KREMPERF, "analyze", "--json", program]).output)["loops"]
        found = {loop["function"]: loop["recurrence_cycles"] or 0 for loop in loops}
        ours = [float(found.get(name, 0)) for name in names]
        theirs = [mca_cycles(loop_body(assembly, name), options.cpu, directory) for name in names]

    print_table(
        "Cycles per iteration",
        ["recurrence", "measured", "kremperf", "llvm-mca"],
        list(zip(names, measured, ours, theirs)),
    )
    rows = []
    for tool, predicted in ("kremperf", ours), ("llvm-mca", theirs):
        errors = [100 * abs(guess / truth - 1) for guess, truth in zip(predicted, measured)]
        close = sum(error <= 10 for error in errors)
        rows.append([tool, statistics.median(errors), statistics.mean(errors), max(errors), close])
    print_table("Error", ["", "median, %", "mean, %", "worst, %", "within 10%"], rows)


if __name__ == "__main__":
    main()
