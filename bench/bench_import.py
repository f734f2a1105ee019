"""Times import and export beside perf report, on a recording and on one ten times as long."""

from __future__ import annotations

from pathlib import Path

from bench.harness import (
    KREMPERF,
    Run,
    compile_program,
    median_ratio,
    median_seconds,
    paired,
    print_table,
    run,
    scratch,
)

PROGRAM = """
#include <stdlib.h>
#include <time.h>
double from[4000], to[4000];
__attribute__((noipa)) void scale(double *out, const double *in, int n)
{
    for (int i = 0; i < n; i++)
        out[i] = 1 / (in[i] + 3);
}
int main(int count, char **words)
{
    while (clock() < atof(words[1]) * CLOCKS_PER_SEC)
        for (int i = 0; i < 100; i++)
            scale(to, from, 4000);
}
"""


def times(runs: list[Run]) -> list[float]:
    return [each.seconds for each in runs]


def measure(program: Path, seconds: float) -> list[object]:
    recording, profile = program.with_name("perf.data"), program.with_name("kremperf.data")
    sampling = "-q -N -e cpu-clock -F 4000 --call-graph dwarf".split()
    run(["perf", "record", *sampling, "-o", recording, program, str(seconds)])
    results = paired(
        {
            "import": lambda: run([KREMPERF, "import", recording, "-o", profile]),
            "perf": lambda: run(["perf", "report", "--stdio", "--no-inline", "-i", recording]),
        }
    )
    exports = [run([KREMPERF, "export", "--pprof", "-i", profile]) for _ in range(5)]
    return [
        recording.stat().st_size / 1e6,
        median_seconds(results["import"]) * 1e3,
        median_ratio(times(results["import"]), times(results["perf"])),
        max(each.peak_megabytes for each in results["import"]),
        max(each.peak_megabytes for each in results["perf"]),
        median_seconds(exports) * 1e3,
    ]


def main() -> None:
    with scratch() as directory:
        source = directory / "scale.c"
        source.write_text(PROGRAM)
        program = compile_program(source, directory / "scale")
        print_table(
            "Import beside perf report",
            ["recording MB", "import ms", "of perf's time", "import MB", "perf MB", "export ms"],
            [measure(program, seconds) for seconds in (0.5, 5)],
        )


if __name__ == "__main__":
    main()
