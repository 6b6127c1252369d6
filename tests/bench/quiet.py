"""Many quiet rooms, where no two rows of a room come together: what they cost to keep."""

import signal
import time
from collections.abc import Iterator
from pathlib import Path

from load import BODY_BYTES, Pace
from long import Tally, disk, figure, memory, restart
from measures import IDLE_S, MANY, Plan, Row
from shapes import PROJECTS, ManyProjects

SECONDS = 120


def table(program: Path, plan: Plan) -> Iterator[Row]:
    yield "Figure", f"{PROJECTS:,} projects, each with a row a second for {SECONDS} s", "", ""
    with ManyProjects(program, 1).running(plan.scratch) as system:
        system.furnish()
        cpu_before_s = system.cpu_s()
        run = system.load(MANY, SECONDS, pace=Pace(PROJECTS))
        rows, cpu_s = len(run.acknowledged), system.cpu_s() - cpu_before_s
        yield figure("Rows, and refusals", f"{rows:,}, {len(run.refusals):,}")
        yield figure(
            "Latency, median and p99",
            "{:.2f} ms, {:.1f} ms".format(*map(run.latency_ms, (0.5, 0.99))),
        )
        yield figure("Server CPU a write", f"{cpu_s * 1e6 / rows:,.0f} µs")
        yield figure("Memory", memory(system))
        yield from disk(system, Tally(rows, rows * BODY_BYTES))
        yield from restart(system, signal.SIGKILL, system.projects[-1])
        # By then its search index has caught up.
        time.sleep(4 * IDLE_S)
        cpu_before_s = system.cpu_s()
        time.sleep(IDLE_S)
        yield figure("Idle", f"{(system.cpu_s() - cpu_before_s) / IDLE_S:.1%} of a core")
