"""One long load on one node: its pauses and memory, and then what the stored rows cost."""

import itertools
import math
import signal
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import median

import footprint
import web
from agent import RANDOM, Agent, has_indexed, new_project, prose
from hubbub import HEADERS, Hubbub
from load import BODY_BYTES, Pace, exchanges
from measures import MANY, MIB, REPEATS, Plan, Row
from system import BenchError

PROJECT = "long"
POOL, PAGE_ROWS, MEMORY_POINTS = 100_000, 20, 6
PROGRESS_S, SLOW_STEP_S, POLL_S = 60, 1800, 0.005


@dataclass
class Tally:
    """Stands for a set of bodies, in any order, without keeping them."""

    rows: int = 0
    payload_bytes: int = 0
    checksum: int = 0

    def add(self, body: bytes) -> None:
        self.rows += 1
        self.payload_bytes += len(body)
        self.checksum += hash(body)


def prose_bodies() -> Iterator[bytes]:
    pool = [prose(BODY_BYTES // 3).encode() for _ in range(POOL)]
    numbered = (b"%d %b" % pair for pair in enumerate(itertools.cycle(pool)))
    return (body[: BODY_BYTES - 1] + b"." for body in numbered)


def figure(name: str, value: str) -> Row:
    return name, value, "", ""


def memory(system: Hubbub) -> str:
    return "{:,.0f} MiB, {:,.0f} anonymous".format(*footprint.resident_mib(system.processes[0].pid))


def offer(
    system: Hubbub, bodies: Iterator[bytes], rows: int, rate: float, sent: Tally
) -> Iterator[Row]:
    """Judges each reply as it comes, since there are too many to keep."""
    wires = [system.sender(PROJECT, 0, client) for client in range(MANY)]
    load = exchanges(wires, MANY, math.inf, itertools.islice(bodies, rows), Pace(rate))
    points = {math.ceil(rows * (point + 1) / MEMORY_POINTS) for point in range(MEMORY_POINTS)}
    yield figure("Memory before the load", memory(system))
    began = last = reported = time.perf_counter()
    gap_s = gap_at_s = latency_s = 0.0
    refused = 0
    for answered, (wire, body, reply, taken_s) in enumerate(load, 1):
        now, latency_s = time.perf_counter(), max(latency_s, taken_s)
        if wire.acknowledges(reply):
            sent.add(body)
            if now - last > gap_s:
                gap_s, gap_at_s = now - last, last - began
            last = now
        else:
            refused += 1
        if answered in points:
            yield figure(f"Memory at {now - began:,.0f} s, {sent.rows:,} rows", memory(system))
        if now - reported >= PROGRESS_S:
            reported = now
            worst = f"longest gap {1000 * gap_s:,.0f} ms, latency {1000 * latency_s:,.0f} ms"
            done = f"{now - began:,.0f} s: {sent.rows:,} rows, {refused:,} refused"
            print(done, worst, memory(system), sep="; ", file=sys.stderr)
    if not sent.rows:
        raise BenchError(f"{system.label} acknowledged nothing")
    yield figure("Sends a second", f"{sent.rows / (last - began):,.0f} of {rate:,.0f} offered")
    yield figure("Refused", f"{refused:,}")
    yield figure(
        "Longest gap with no acknowledgement", f"{1000 * gap_s:,.1f} ms, at {gap_at_s:,.0f} s"
    )
    yield figure("Longest latency", f"{1000 * latency_s:,.1f} ms")
    searcher = Agent(system, PROJECT)
    system.wait_until(lambda: has_indexed(searcher), POLL_S, SLOW_STEP_S)
    yield figure("From the load's end to a search's answer", f"{time.perf_counter() - last:.2f} s")


class Caller:
    """The calls that are compared. Each returns its milliseconds."""

    def __init__(self, system: Hubbub, bodies: Iterator[bytes], sent: Tally) -> None:
        self.bodies, self.sent = bodies, sent
        self.sender, self.reader = Agent(system, PROJECT), Agent(system, PROJECT, "reader")
        for _ in range(2 * PAGE_ROWS):
            self.send()
        self.reader.call("join")
        self.cursor = self.reader.call("pull_messages")["next_cursor"]

    def send(self) -> float:
        body = next(self.bodies)
        self.newest = self.sender.call("send", body=body.decode())["seq"]
        self.sent.add(body)
        return self.sender.last_ms

    def pull(self) -> float:
        self.send()
        page = self.reader.call("pull_messages", cursor=self.cursor)
        if [row["seq"] for row in page["messages"]] != [self.newest]:
            raise BenchError("a pull did not return just the row that was sent")
        self.cursor = page["next_cursor"]
        return self.reader.last_ms

    def read_newest(self) -> float:
        return self._read(self.newest - PAGE_ROWS, last=PAGE_ROWS)

    def read_old(self) -> float:
        after = RANDOM.randint(0, self.newest - PAGE_ROWS)
        return self._read(after, since=str(after), limit=PAGE_ROWS)

    def search(self) -> float:
        self.reader.call("search_messages", query=prose(RANDOM.randint(1, 3)))
        return self.reader.last_ms

    def _read(self, after: int, **query: object) -> float:
        rows = self.reader.call("check_messages", **query)["messages"]
        if [row["seq"] - after for row in rows] != [*range(1, PAGE_ROWS + 1)]:
            raise BenchError(f"a read of {query} returned other rows")
        return self.reader.last_ms


def audit(system: Hubbub, sent: Tally) -> None:
    stored = Tally()
    for body in system.bodies(PROJECT):
        stored.add(body)
    if stored != sent:
        raise BenchError(f"{system.label} acknowledged {sent}, and holds {stored}")


def costs(system: Hubbub, bodies: Iterator[bytes], sent: Tally, plan: Plan) -> Iterator[Row]:
    calls = {
        # First, while the reader has nothing else unread.
        "A pull of one new row": Caller.pull,
        "A send": Caller.send,
        f"The last {PAGE_ROWS} rows": Caller.read_newest,
        f"{PAGE_ROWS} rows at a random seq": Caller.read_old,
        "A search": Caller.search,
    }
    with Hubbub(system.program, 1).running(plan.scratch) as empty:
        new_project(empty, PROJECT)
        small = Caller(empty, bodies, Tally())
        large = Caller(system, bodies, sent)
        for name, call in calls.items():
            pairs = [(call(large), call(small)) for _ in range(REPEATS)]
            large_ms, small_ms = map(median, zip(*pairs, strict=True))
            cells = f"{large_ms:.2f} ms", f"{small_ms:.2f} ms", f"{large_ms / small_ms:.2f}"
            yield f"{name}, median", *cells
        audit(empty, small.sent)
    yield figure("Memory after these calls", memory(system))


def disk(system: Hubbub, sent: Tally) -> Iterator[Row]:
    used = footprint.allocated_bytes(system.folder / "0")
    for part, size in (*used.items(), ("all", used.total())):
        times = size / sent.payload_bytes
        yield figure(f"Disk: {part}", f"{size / MIB:,.0f} MiB, {times:.2f} times the payload")


def restart(system: Hubbub, stop: signal.Signals, project: str) -> Iterator[Row]:
    port, query = system.ports[0], {"project": project, "last": 1}

    def is_ready() -> bool:
        with web.fetch(port, "/readyz", None, {}) as reply:
            return reply.status == 200

    def reads() -> bool:
        return bool(web.call(port, "/api/tools/check_messages", query, **HEADERS)["messages"])

    system.processes[0].send_signal(stop)
    system.processes[0].wait(SLOW_STEP_S)
    began = time.perf_counter()
    system.spawn(0)
    for name, holds in (("`/readyz`", is_ready), ("a read", reads)):
        system.wait_until(holds, POLL_S, SLOW_STEP_S)
        yield figure(f"After {stop.name}: to {name}", f"{time.perf_counter() - began:.2f} s")
    yield figure(f"After {stop.name}: memory", memory(system))


def echoed(rows: Iterable[Row]) -> Iterator[Row]:
    """Shows each figure at once, so that a later failure does not lose it."""
    for row in rows:
        print("not yet audited:", " | ".join(filter(None, row)), file=sys.stderr)
        yield row


def table(system: Hubbub, rows: int, minutes: float, plan: Plan) -> Iterator[Row]:
    yield "Figure", f"With {rows:,} rows", "On an empty node", "Ratio"
    bodies, sent = prose_bodies(), Tally()
    with system.running(plan.scratch):
        new_project(system, PROJECT)
        yield from echoed(offer(system, bodies, rows, rows / minutes / 60, sent))
        yield from echoed(disk(system, sent))
        yield from echoed(costs(system, bodies, sent, plan))
        # The kill is first, since a clean stop would leave it nothing to recover from.
        for stop in (signal.SIGKILL, signal.SIGTERM):
            yield from echoed(restart(system, stop, PROJECT))
        # Last, so that it warms no cache for the reads, and covers the restarts.
        audit(system, sent)
        yield figure("Rows read back", f"{sent.rows:,}")
