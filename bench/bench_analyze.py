"""How fast `kremperf analyze` gets through large binaries, beside objdump's disassembly of them."""

from __future__ import annotations

import argparse
import json
from functools import partial
from pathlib import Path

from bench.harness import KREMPERF, median_ratio, median_seconds, paired, print_table, run


def system_binaries() -> list[Path]:
    libraries = [
        Path(run(["gcc", f"-print-file-name={name}"]).output.strip())
        for name in ("libm.so.6", "libstdc++.so.6", "libc.so.6")
    ]
    return [*libraries, Path("/usr/bin/python3")]


def measure(binary: Path, rounds: int) -> list[object]:
    runs = paired(
        {
            "ours": partial(run, [KREMPERF, "analyze", "--json", binary]),
            "peer": partial(run, ["objdump", "--disassemble", binary]),
        },
        rounds,
    )
    result = json.loads(runs["ours"][0].output)
    seconds = median_seconds(runs["ours"])
    return [
        binary.name,
        result["instructions"],
        len(result["loops"]),
        seconds,
        result["instructions"] / seconds,
        median_ratio(*([each.seconds for each in runs[name]] for name in ("ours", "peer"))),
        runs["ours"][0].peak_megabytes,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", nargs="*", type=Path, help="by default, four of the system's")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print_table(
        "Analysing every function",
        ["binary", "instructions", "loops", "seconds", "per second", "x objdump -d", "peak MB"],
        [measure(binary, options.rounds) for binary in options.binaries or system_binaries()],
    )


if __name__ == "__main__":
    main()
