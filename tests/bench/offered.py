"""Latency at a fixed offered rate, from the time at which each write fell due."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from load import Pace, random_bodies
from measures import MANY, WARM_UP_S, Plan, Row, turns
from system import System

RATES = (1_000, 3_000)
FRACTIONS = (0.5, 0.99, 0.999)
GIVE_UP_WHEN_LATE_S = 1
LEAST_SHARE_OF_RATE = 0.95


@dataclass(frozen=True)
class Sample:
    kept_up: bool
    rate: float
    refused: int
    latencies_ms: list[float]

    @staticmethod
    def take(system: System, rate: int, seconds: float) -> "Sample":
        writes = math.ceil(rate * seconds)
        bodies = itertools.islice(random_bodies(), writes)
        run = system.load(MANY, math.inf, bodies=bodies, pace=Pace(rate, GIVE_UP_WHEN_LATE_S))
        achieved = len(run.acknowledged) / run.elapsed_s
        return Sample(
            kept_up=len(run.latencies_s) == writes and achieved >= LEAST_SHARE_OF_RATE * rate,
            rate=achieved,
            refused=len(run.refusals),
            latencies_ms=[run.latency_ms(fraction) for fraction in FRACTIONS],
        )


def latency_cells(taken: Sequence[Sample]) -> Row:
    if behind := sum(not sample.kept_up for sample in taken):
        return f"cannot keep up ({behind} of {len(taken)} rounds)", "", ""
    by_fraction = zip(*(sample.latencies_ms for sample in taken), strict=True)
    return [f"{median(ms):.2f}" for ms in by_fraction]


def table(systems: Sequence[System], plan: Plan) -> Iterator[Row]:
    samples: defaultdict[tuple[System, int], list[Sample]] = defaultdict(list)
    for system in turns(systems, plan):
        with system.running(plan.scratch):
            Sample.take(system, RATES[0], WARM_UP_S)
            for rate in RATES:
                samples[system, rate].append(Sample.take(system, rate, plan.seconds))

    yield "System", "Offered/s", "Acknowledged/s", "Refused", "Median ms", "p99 ms", "p99.9 ms"
    for rate, system in itertools.product(RATES, systems):
        taken = samples[system, rate]
        yield (
            *(system.label, f"{rate:,}", f"{median(sample.rate for sample in taken):,.0f}"),
            str(sum(sample.refused for sample in taken)),
            *latency_cells(taken),
        )
