"""The one load generator for every system: a closed or an open loop over plain sockets.

It shares its cores with what it measures, so while the clock runs it only finds where each reply
ends. Replies are judged afterwards.
"""

import base64
import gc
import math
import os
import select
import selectors
import socket
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

BODY_BYTES = 300
PATIENCE_S = 60


class Wire(ABC):
    """A connection that carries one write at a time."""

    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def read(self, most: int = 65536) -> bytes:
        if received := self.socket.recv(most):
            return received
        raise ConnectionError("a server closed its connection")

    def receive(self) -> bytes:
        """Waits for one whole reply."""
        reply = self.read()
        while not self.is_whole(reply):
            reply += self.read(1 << 20)
        return reply

    @abstractmethod
    def request(self, body: bytes) -> bytes: ...

    @abstractmethod
    def is_whole(self, reply: bytes) -> bool: ...

    @abstractmethod
    def acknowledges(self, reply: bytes) -> bool: ...


@dataclass(frozen=True)
class Pace:
    """An open loop: writes fall due at a fixed rate, whether or not earlier ones are answered."""

    rate: float
    give_up_when_late_s: float = math.inf


@dataclass(frozen=True)
class Run:
    acknowledged: list[bytes]
    refusals: list[bytes]
    latencies_s: list[float]
    elapsed_s: float
    generator_cpu_s: float

    def latency_ms(self, fraction: float) -> float:
        return 1000 * percentile(self.latencies_s, fraction)


def percentile(values: Sequence[float], fraction: float) -> float:
    """The value that this fraction of them does not exceed."""
    return sorted(values)[math.ceil(fraction * len(values)) - 1]


def random_bodies() -> Iterator[bytes]:
    """Random, so that no log gains from compression and no two bodies are alike."""
    while True:
        yield base64.urlsafe_b64encode(os.urandom(BODY_BYTES * 3 // 4))


def exchanges(
    wires: Sequence[Wire],
    in_flight: int,
    seconds: float,
    bodies: Iterator[bytes],
    pace: Pace | None = None,
) -> Iterator[tuple[Wire, bytes, bytes, float]]:
    """Yields each write's wire, body, reply and latency, until the time or the bodies run out.

    Up to `in_flight` writes are under way, on the wires in turn. With a pace, latency runs from
    when a write fell due, so it includes any wait for a free wire.
    """
    idle, sent, sending = deque(wires), 0, True
    pending: dict[Wire, tuple[bytes, float, bytes]] = {}
    with selectors.DefaultSelector() as selector:
        for wire in wires:
            selector.register(wire.socket, selectors.EVENT_READ, wire)
        started = time.perf_counter()
        while True:
            until_due_s = 0.0
            while sending and len(pending) < in_flight:
                now = time.perf_counter()
                due = started + sent / pace.rate if pace else now
                if due > now:
                    until_due_s = due - now
                    break
                gives_up = pace and now - due > pace.give_up_when_late_s
                if gives_up or due >= started + seconds or (body := next(bodies, None)) is None:
                    sending = False
                    break
                wire = idle.popleft()
                pending[wire] = body, due, b""
                wire.socket.sendall(wire.request(body))
                sent += 1
            if until_due_s:
                # The selector would round its timeout up to a millisecond, and send late.
                select.select([selector], [], [], until_due_s)
                ready = selector.select(0)
            elif not pending:
                break
            elif not (ready := selector.select(PATIENCE_S)):
                raise TimeoutError(f"no write was answered for {PATIENCE_S} s")
            for key, _ in ready:
                wire = key.data
                received = wire.read()
                if wire not in pending:
                    continue
                body, due, reply = pending.pop(wire)
                reply += received
                if wire.is_whole(reply):
                    yield wire, body, reply, time.perf_counter() - due
                    idle.append(wire)
                else:
                    pending[wire] = body, due, reply


def drive(
    wires: Sequence[Wire],
    in_flight: int,
    seconds: float,
    bodies: Iterator[bytes] | None = None,
    pace: Pace | None = None,
) -> Run:
    """Runs `exchanges` to the end, and only then judges the replies."""
    started, cpu_before = time.perf_counter(), time.process_time()
    # A collection among so many kept replies would show as the server's tail latency.
    gc.disable()
    try:
        answered = list(exchanges(wires, in_flight, seconds, bodies or random_bodies(), pace))
        elapsed_s, cpu_s = time.perf_counter() - started, time.process_time() - cpu_before
    finally:
        gc.enable()

    run = Run([], [], [latency for *_, latency in answered], elapsed_s, cpu_s)
    for wire, body, reply, _ in answered:
        if wire.acknowledges(reply):
            run.acknowledged.append(body)
        else:
            run.refusals.append(reply)
    return run
