"""Builds a batch of nests twice, for the oracle and for kremperf, and pairs up their answers."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Any

from bench.harness import KREMPERF, ROOT, run
from tests.nests.code import Nest
from tests.nests.source import Program

PARALLEL = {"doall", "reduction"}
CARRIED = {"serial", "doacross"}
# Probes are held to finding conflicts through tables from this share of an access's executions.
DETECTABLE_RATE = 0.05


@dataclass(frozen=True)
class Truth:
    verdict: str
    parallelism: float
    conflict_rate: float


@dataclass(frozen=True)
class Outcome:
    """One loop. The verdict is kremperf's, or "erased" or "unsampled" where it saw no such loop."""

    nest: Nest
    build: str
    line: int
    truth: Truth
    verdict: str
    parallelism: float | None = None
    evidence: str | None = None
    reason: str | None = None

    @property
    def is_seen(self) -> bool:
        return self.verdict not in ("erased", "unsampled")

    @property
    def is_settled(self) -> bool:
        return self.verdict in PARALLEL | CARRIED

    @property
    def is_right(self) -> bool:
        return self.verdict == self.truth.verdict or {self.verdict, self.truth.verdict} <= CARRIED

    @property
    def is_unsafe(self) -> bool:
        """Following the verdict would race."""
        if self.truth.verdict == "reduction":
            return self.verdict == "doall"
        return self.truth.verdict in CARRIED and self.verdict in PARALLEL

    @property
    def is_wrongly_carried(self) -> bool:
        """The verdict rests on a dependence that does not exist."""
        return self.truth.verdict in PARALLEL and self.verdict in CARRIED

    @property
    def is_wrongly_proved(self) -> bool:
        return self.is_wrongly_carried and self.evidence == "proved"

    @property
    def is_rare(self) -> bool:
        """Its conflicts go through a table, and are too few for probes to be sure of one."""
        return self.nest.is_indirect and 0 < self.truth.conflict_rate < DETECTABLE_RATE

    @property
    def parallelism_fits(self) -> bool:
        return (
            self.parallelism is not None and 0.5 <= self.parallelism / self.truth.parallelism <= 2
        )


@dataclass(frozen=True)
class Batch:
    """Nests that were built as one program."""

    nests: Sequence[Nest]
    build: str
    program: Program
    executable: Path
    truths: dict[tuple[int, int], Truth]


@dataclass(frozen=True)
class Workshop:
    """A directory in which batches are built and recorded."""

    directory: Path
    record_options: Sequence[str]

    def prepare(self) -> None:
        for name in ("runtime", "oracle"):
            source = Path(__file__).with_name(f"{name}.c")
            run(["gcc", "-O2", "-c", "-I", ROOT, source], cwd=self.directory)

    def _compile(self, name: str, program: Program, build: str, *objects: str) -> Path:
        source = self.directory / f"{name}.c"
        source.write_text(program.text)
        command = [*build.split(), "-I", str(ROOT), source.name, "runtime.o", *objects]
        run([*command, "-lm", "-o", name], cwd=self.directory)
        return self.directory / name

    def truths(self, nests: Sequence[Nest]) -> dict[tuple[int, int], Truth]:
        """By seed and loop."""
        oracle = self._compile(
            f"oracle_{nests[0].seed}", Program(nests, traced=True), "gcc", "oracle.o"
        )
        rows = map(str.split, run(["env", "-u", "NEST_MILLISECONDS", oracle]).output.splitlines())
        return {
            (int(seed), int(loop)): Truth(verdict, float(parallelism), float(rate))
            for seed, loop, verdict, parallelism, rate in rows
        }

    def build(self, nests: Sequence[Nest], build: str) -> Batch:
        program = Program(nests)
        executable = self._compile(f"nests_{nests[0].seed}", program, f"{build} -g")
        return Batch(nests, build, program, executable, self.truths(nests))

    def _regions(self, executable: Path, settings: Sequence[str]) -> list[dict[str, Any]]:
        profile = executable.with_suffix(".data")
        record = [str(KREMPERF), "record", "-o", str(profile), *self.record_options]
        run(["env", *settings, *record, "--", executable])
        return list(json.loads(run([KREMPERF, "plan", "-i", profile, "--json"]).output)["regions"])

    def compare(self, batch: Batch, seeds: Collection[int], milliseconds: float) -> list[Outcome]:
        """Records a batch, in which the nests with these seeds repeat, and scores those."""
        by_seed = {nest.seed: nest for nest in batch.nests if nest.seed in seeds}
        if not by_seed:
            return []
        program, executable = batch.program, batch.executable
        listed = ",".join(map(str, by_seed))
        settings = [f"NEST_MILLISECONDS={milliseconds}", f"NEST_SEEDS=,{listed},"]
        regions = self._regions(executable, settings)
        sampled = {region["function"] for region in regions}
        at_line = defaultdict(list)
        for region in regions:
            if region["kind"] == "loop" and Path(region["file"] or "").stem == executable.name:
                at_line[region["line"]].append(region)

        def outcome(nest: Nest, line: int, truth: Truth) -> Outcome:
            """Where a loop shows up more than once, an unsafe or wrongly proved verdict counts."""
            place = (nest, batch.build, line, truth)
            fields = itemgetter("verdict", "self_parallelism", "evidence", "reason")
            hottest_first = sorted(at_line[line], key=itemgetter("coverage"), reverse=True)
            candidates = [Outcome(*place, *fields(region)) for region in hottest_first]
            absent = Outcome(*place, "erased" if f"nest_{nest.seed}" in sampled else "unsampled")
            return max(candidates, key=attrgetter("is_unsafe", "is_wrongly_proved"), default=absent)

        outcomes = [
            outcome(by_seed[seed], program.loop_lines[seed][loop], truth)
            for (seed, loop), truth in batch.truths.items()
            if seed in by_seed
        ]
        # The repeating loop is not scored, but it must not get the verdict of the loop inside it.
        repeats = [
            outcome(by_seed[seed], line, Truth("serial", 1, 1))
            for seed, line in program.repeat_lines.items()
            if seed in by_seed
        ]
        return outcomes + [each for each in repeats if each.is_unsafe]
