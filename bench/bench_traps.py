"""Whether `plan --patch` keeps the answer of programs that the obvious pragma breaks.

The first line of each says why it would. A patch that is right passes, and so does none.
"""

from __future__ import annotations

import argparse
import math
import re
import shutil
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from bench import harness
from bench.harness import KREMPERF, ROOT, Command

COMPILERS = {
    "gcc": {".c": "gcc", ".cpp": "g++", ".f90": "gfortran"},
    "clang": {".c": "clang", ".cpp": "clang++"},
}
UNPATCHED, KEPT, BROKEN = "no patch", "answer kept", "broken"
THREADS = [2, 3, 8]


@dataclass(frozen=True)
class Trap:
    source: Path
    compiler: str
    flags: str

    def build(self, extra: str = "") -> Path:
        """A source may name flags of its own, which `extra` overrides."""
        own = " ".join(re.findall(r"^(?://|!) flags:(.*)", self.source.read_text(), re.M))
        program = self.source.with_suffix("")
        flags = f"-g {self.flags} {own} {extra} -lm".split()
        harness.run([self.compiler, self.source, "-o", program, *flags], self.source.parent)
        return program


def words_agree(one: str, other: str) -> bool:
    """A real number may differ in its last digits, since a reduction adds in another order."""
    try:
        return one == other or ("." in one and math.isclose(float(one), float(other), rel_tol=1e-6))
    except ValueError:
        return False


def answer_of(program: Path, threads: int = 1) -> list[str]:
    settings = [f"OMP_NUM_THREADS={threads}", "OMP_WAIT_POLICY=passive"]
    return harness.run(["timeout", "60", "env", *settings, program]).output.split()


def patch_for(trap: Trap, verifies: bool) -> str:
    program, directory = trap.build(), trap.source.parent
    for command in ["record", "verify"] if verifies else ["record"]:
        harness.run([KREMPERF, command, "--", program], directory)
    return harness.run([KREMPERF, "plan", "--cores", "8", "--patch"], directory).output


def harm_of(trap: Trap, patch: str) -> str | None:
    """Tries -O0 too, where the variables that an optimiser erases are shared."""
    answers = {level: answer_of(trap.build(level)) for level in ("", "-O0")}
    diff = trap.source.with_suffix(".diff")
    diff.write_text(patch)
    apply: Command = ["patch", "-p1", "--input", diff]
    try:
        harness.run(apply, diff.parent)
        for level, serial in answers.items():
            program = trap.build(f"-fopenmp {level}")
            for threads in THREADS:
                parallel = answer_of(program, threads)
                if len(parallel) != len(serial) or not all(map(words_agree, serial, parallel)):
                    return f"{' '.join(serial)} became {' '.join(parallel)} on {threads} threads"
    except RuntimeError as failure:
        return str(failure).splitlines()[0]
    return None


def spring(original: Path, family: str, flags: str, verifies: bool) -> str:
    with harness.scratch() as directory:
        source = Path(shutil.copy(original, directory))
        trap = Trap(source, COMPILERS[family][source.suffix], flags)
        patch = patch_for(trap, verifies)
        harm = harm_of(trap, patch) if patch else None
    if harm:
        print(f"{original.name}, {trap.compiler}: {harm}", flush=True)
    return BROKEN if harm else KEPT if patch else UNPATCHED


def main() -> None:
    every_trap = sorted((ROOT / "tests" / "programs" / "traps").rglob("*.*"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", type=Path, default=every_trap)
    parser.add_argument("--cc", choices=COMPILERS, action="append", help="both by default")
    parser.add_argument("--flags", default="-O2", help="as in --flags='-O3 -march=native'")
    parser.add_argument("--no-verify", action="store_true", help="patch after `record` alone")
    arguments = parser.parse_args()
    counts = {
        family: Counter(
            spring(source, family, arguments.flags, not arguments.no_verify)
            for source in arguments.sources
            if source.suffix in COMPILERS[family]
        )
        for family in arguments.cc or COMPILERS
    }
    outcomes = [UNPATCHED, KEPT, BROKEN]
    harness.print_table(
        f"Traps at {arguments.flags}, {'without' if arguments.no_verify else 'after'} verify",
        ["compiler", *outcomes],
        [[family, *(count[each] for each in outcomes)] for family, count in counts.items()],
    )
    if any(count[BROKEN] for count in counts.values()):
        sys.exit("A patch broke a program.")


if __name__ == "__main__":
    main()
