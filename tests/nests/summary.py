"""Lists the loops that kremperf missed, and tabulates the rest."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from bench.harness import print_table
from tests.nests.trial import CARRIED, Outcome

MISSES = [
    "unsafe",
    "escaped",
    "misproved",
    "carried",
    "unknown",
    "wrong",
    "parallelism",
    "erased",
    "unsampled",
]
RATE_BANDS = [(0, 0.002), (0.002, 0.01), (0.01, 0.05), (0.05, 0.2), (0.2, 1)]


def miss_of(outcome: Outcome) -> str | None:
    if not outcome.is_seen:
        return outcome.verdict
    if outcome.is_unsafe:
        return "escaped" if outcome.is_rare else "unsafe"
    if outcome.is_wrongly_carried:
        return "misproved" if outcome.is_wrongly_proved else "carried"
    if not outcome.is_settled:
        return "unknown"
    if not outcome.is_right:
        return "wrong"
    return None if outcome.parallelism_fits else "parallelism"


def describe(outcome: Outcome) -> str:
    truth = outcome.truth
    found = outcome.verdict + (f" {outcome.parallelism:.1f}" if outcome.parallelism else "")
    return (
        f"{miss_of(outcome) or 'right'}: nest {outcome.nest.seed} line {outcome.line} "
        f"[{outcome.build}] ({' '.join(outcome.nest.features)}) is {truth.verdict} "
        f"{truth.parallelism:.1f}, got {found} {outcome.evidence}: {outcome.reason}"
    )


def _share(flags: Sequence[bool]) -> str:
    return f"{100 * sum(flags) / len(flags):.1f}%" if flags else "-"


def _row(name: str, outcomes: Sequence[Outcome]) -> list[object]:
    seen = [each for each in outcomes if each.is_seen]
    misses = Counter(map(miss_of, outcomes))
    return [
        name,
        len(seen),
        misses["unsafe"],
        misses["carried"] + misses["misproved"],
        misses["misproved"],
        _share([each.is_settled for each in seen]),
        _share([each.is_right for each in seen]),
        _share([each.parallelism_fits for each in seen]),
        misses["erased"],
        misses["unsampled"],
    ]


def _print_conflicts(outcomes: Sequence[Outcome]) -> None:
    rows = []
    for low, high in RATE_BANDS:
        band = [
            each
            for each in outcomes
            if each.is_seen and each.nest.is_indirect and low < each.truth.conflict_rate <= high
        ]
        found = _share([each.verdict in CARRIED for each in band])
        unknown = _share([not each.is_settled for each in band])
        parallel = _share([each.is_unsafe for each in band])
        rows.append([f"{low:.1%} to {high:.1%}", len(band), found, unknown, parallel])
    headings = ["conflict rate", "loops", "found", "unknown", "called parallel"]
    print_table("Dependences in nests with index arrays and pointer tables", headings, rows)


def print_summary(outcomes: Sequence[Outcome]) -> None:
    """Shares are of the loops that kremperf saw, so an unknown counts against all three."""
    figures = [
        "loops",
        "wrongly parallel",
        "wrongly carried",
        "of them proved",
        "settled",
        "right",
        "SP within 2x",
        "erased",
        "unsampled",
    ]
    features = sorted({feature for each in outcomes for feature in each.nest.features})
    rows = [
        _row(name, [each for each in outcomes if name in each.nest.features]) for name in features
    ]
    print_table("By pattern", ["pattern", *figures], rows)

    unknown = (each for each in outcomes if miss_of(each) == "unknown")
    reasons = Counter(re.sub(r"`[^`]*`|\d+", "_", each.reason or "") for each in unknown)
    print_table("Commonest reasons for unknown", ["reason", "loops"], reasons.most_common(8))
    _print_conflicts(outcomes)

    builds = sorted({each.build for each in outcomes})
    rows = [_row(name, [each for each in outcomes if each.build == name]) for name in builds]
    nest_count = len({each.nest.seed for each in outcomes})
    print_table(f"{nest_count} nests", ["build", *figures], [*rows, _row("all", outcomes)])
