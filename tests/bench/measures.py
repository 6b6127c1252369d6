"""What is measured. Each function yields the rows of one table, headings first."""

import signal
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import chart
from hubbub import Hubbub
from system import System

Row = Sequence[str]

MIB = 1 << 20
MANY = 64
REPEATS = 300
WARM_UP_S = 1
SETTLE_S, IDLE_S = 5, 10
STOPS, BEFORE_STOP_S, AFTER_STOP_S = 5, 0.5, 2.5


@dataclass(frozen=True)
class Plan:
    scratch: Path
    seconds: float
    rounds: int


@dataclass(frozen=True)
class Sample:
    rate: float
    median_ms: float
    p99_ms: float
    refused: int
    server_us_per_write: float
    generator_cores: float

    @staticmethod
    def take(system: System, in_flight: int, seconds: float) -> "Sample":
        cpu_before_s = system.cpu_s()
        run = system.load(in_flight, seconds)
        writes, server_cpu_s = len(run.acknowledged), system.cpu_s() - cpu_before_s
        return Sample(
            rate=writes / run.elapsed_s,
            median_ms=run.latency_ms(0.5),
            p99_ms=run.latency_ms(0.99),
            refused=len(run.refusals),
            server_us_per_write=server_cpu_s * 1e6 / writes,
            generator_cores=run.generator_cpu_s / run.elapsed_s,
        )


def turns(systems: Sequence[System], plan: Plan) -> Iterator[System]:
    """The systems take turns in each round, so that a noisy minute does not fall on just one."""
    for round_number in range(1, plan.rounds + 1):
        for system in systems:
            print(f"round {round_number} of {plan.rounds}: {system.label}", file=sys.stderr)
            yield system


def rates(systems: Sequence[System], plan: Plan, chart_file: Path | None = None) -> Iterator[Row]:
    samples: defaultdict[tuple[System, int], list[Sample]] = defaultdict(list)
    for system in turns(systems, plan):
        with system.running(plan.scratch):
            # The light load goes first, so that it meets no work that a flood has put off.
            for in_flight in (1, MANY):
                system.load(in_flight, WARM_UP_S)
                samples[system, in_flight].append(Sample.take(system, in_flight, plan.seconds))

    rate = {key: median(sample.rate for sample in taken) for key, taken in samples.items()}
    if chart_file:
        title = f"Acknowledged writes a second, {MANY} in flight"
        chart_file.write_text(chart.svg(title, {system: rate[system, MANY] for system in systems}))
    ours = {system.nodes: system for system in systems if isinstance(system, Hubbub)}
    yield (
        *("System", "Synced", "In flight", "Writes/s", "Range", "hubbub's ratio", "Refused"),
        *("Median ms", "p99 ms", "Server CPU, µs a write", "Generator, cores"),
    )
    for in_flight in (MANY, 1):
        for system in systems:
            taken, own_rate = samples[system, in_flight], rate[system, in_flight]
            slowest, fastest = (extreme(each.rate for each in taken) for extreme in (min, max))
            rival = ours[system.nodes]
            yield (
                *(system.label, system.synced, str(in_flight), f"{own_rate:,.0f}"),
                f"{slowest:,.0f} to {fastest:,.0f}",
                "" if rival is system else f"{rate[rival, in_flight] / own_rate:.2f}",
                str(sum(sample.refused for sample in taken)),
                f"{median(sample.median_ms for sample in taken):.2f}",
                f"{median(sample.p99_ms for sample in taken):.2f}",
                f"{median(sample.server_us_per_write for sample in taken):,.0f}",
                f"{median(sample.generator_cores for sample in taken):.2f}",
            )


def at_rest(systems: Sequence[Hubbub], plan: Plan) -> Iterator[Row]:
    yield "System", "Idle node, MiB", "Idle node, % of a core"
    for system in systems:
        with system.running(plan.scratch):
            time.sleep(SETTLE_S)
            cpu_before_s = system.cpu_s()
            time.sleep(IDLE_S)
            cores = (system.cpu_s() - cpu_before_s) / IDLE_S / system.nodes
            idle = f"{system.largest_resident_bytes() / 2**20:.0f}", f"{100 * cores:.1f}"
            yield system.label, *idle


def pauses(cluster: Hubbub, plan: Plan) -> Iterator[Row]:
    """Stops the project's leader while a caller at each other node writes, and starts it again."""
    yield "The leader gets", "Longest write, median ms", "Longest write, worst ms", "Refused"
    for stop in (signal.SIGKILL, signal.SIGTERM):
        longest_ms, refused = [], 0
        with cluster.running(plan.scratch):
            for _ in range(STOPS):
                leader = cluster.leader()
                others = [node for node in range(cluster.nodes) if node != leader]
                process = cluster.processes[leader]
                threading.Timer(BEFORE_STOP_S, process.send_signal, [stop]).start()
                wires = cluster.wires(len(others), through=others)
                run = cluster.load(len(others), BEFORE_STOP_S + AFTER_STOP_S, wires)
                longest_ms.append(1000 * max(run.latencies_s))
                refused += len(run.refusals)
                process.wait()
                cluster.spawn(leader)
                cluster.wait_until(cluster.prepare)
        yield stop.name, f"{median(longest_ms):.0f}", f"{max(longest_ms):.0f}", str(refused)
