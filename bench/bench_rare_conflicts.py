"""Whether `verify` finds one conflicting pair among a million iterations, in 100 seeded nests.

Each nest is recorded on an input without the conflict, so that `verify` alone can find it. Fails
where one passes. With --control the conflict stays out, and it fails where one is refuted.
"""

from __future__ import annotations

import argparse
import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

from bench import harness
from bench.harness import KREMPERF
from tests.nests.rare import RareConflict, generate

REFUTED, DECLINED, PASSED, PATCHED = "refuted", "declined", "passed", "patched"
OUTCOMES = [REFUTED, DECLINED, PASSED, PATCHED]


def judge(nest: RareConflict, directory: Path) -> str:
    """A loop that passed may still lack a patch, where its text stands in the way."""
    plan = json.loads(harness.run([KREMPERF, "plan", "--cores", "8", "--json"], directory).output)
    loops = [
        each for each in plan["regions"] if each["kind"] == "loop" and each["line"] == nest.line
    ]
    if any(loop["verdict"] in ("serial", "doacross") for loop in loops):
        return REFUTED
    passed = {
        loop["id"]
        for loop in loops
        if loop["verdict"] != "unknown" and loop["evidence"] in ("proved", "verified")
    }
    if any(step["region"] in passed and step["pragma"] for step in plan["plan"]):
        return PATCHED
    return PASSED if passed else DECLINED


def try_nest(nest: RareConflict, directory: Path, conflicts: bool) -> tuple[str, str]:
    """The outcome, and what `verify` said of the loop."""
    source = directory / f"nest{nest.seed}.c"
    source.write_text(nest.text)
    compiler, flags = nest.build.split(" ", 1)
    program = harness.compile_program(source, source.with_suffix(""), f"-g {flags}", compiler)
    harness.run([KREMPERF, "record", "--probe-budget", "0", "--", program], directory)
    only = ["--only", f"{source.name}:{nest.line}"]
    switch = ["conflict"] if conflicts else []
    said = harness.run([KREMPERF, "verify", *only, "--", program, *switch], directory).errors
    return judge(nest, directory), said.splitlines()[0].removeprefix("kremperf: ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="*", type=int, default=range(100))
    parser.add_argument("--keep", type=Path, metavar="DIRECTORY", help="leave the programs here")
    parser.add_argument("--control", action="store_true", help="verify without the conflict")
    arguments = parser.parse_args()
    expected, wrong = (PATCHED, [REFUTED]) if arguments.control else (REFUTED, [PASSED, PATCHED])
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    with harness.scratch() as temporary:
        directory = (arguments.keep or temporary).resolve()
        directory.mkdir(parents=True, exist_ok=True)
        for nest in map(generate, arguments.seeds):
            outcome, said = try_nest(nest, directory, not arguments.control)
            counts[nest.route][outcome] += 1
            if outcome != expected:
                print(f"{nest}: {outcome}\n    {said}", flush=True)
    total = counts["all"] = sum(counts.values(), Counter())
    harness.print_table(
        f"Nests with {'no' if arguments.control else 'one'} conflicting pair, after verify",
        ["route", *OUTCOMES],
        [[route, *(count[each] for each in OUTCOMES)] for route, count in counts.items()],
    )
    if any(total[outcome] for outcome in wrong):
        sys.exit(f"A loop was wrongly {' or '.join(wrong)}.")


if __name__ == "__main__":
    main()
