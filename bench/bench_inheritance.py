"""Times the start of a recorded program's threads, on mock machines of several sizes."""

from __future__ import annotations

import statistics
from pathlib import Path

from bench.harness import KREMPERF, ROOT, Command, compile_program, print_table, run, scratch

PROCESSORS = (2, 8, 16, 32, 128)


def microseconds(command: Command, directory: Path) -> float:
    return statistics.median(float(run(command, directory).output) for _ in range(3))


def main() -> None:
    with scratch() as directory:
        program = compile_program(
            ROOT / "bench/programs/thread_starts.c", directory / "starts", "-O2 -pthread"
        )
        mock = compile_program(
            ROOT / "tests/programs/mock_pmu.c", directory / "mock.so", "-O2 -shared -fPIC"
        )
        rows = []
        for name, seconds in ("at the start", "0"), ("after a second", "1"):
            row: list[object] = [name, microseconds([program], directory)]
            for count in PROCESSORS:
                machine = ["env", f"LD_PRELOAD={mock}", f"MOCK_PMU=processors={count}"]
                row.append(
                    microseconds([*machine, KREMPERF, "record", program, seconds], directory)
                )
            rows.append(row)
        headings = ["", "alone", *(f"{count} processors" for count in PROCESSORS)]
        print_table("Microseconds to create and join a thread", headings, rows)


if __name__ == "__main__":
    main()
