"""The one load generator for every system: a closed loop over plain sockets.

It shares its cores with what it measures, so while the clock runs it only finds where each reply
ends. Replies are judged afterwards.
"""

import base64
import os
import selectors
import socket
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

BODY_BYTES = 300
PATIENCE_S = 60


class Wire(ABC):
    """A connection that carries one write at a time."""

    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    @abstractmethod
    def request(self, body: bytes) -> bytes: ...

    @abstractmethod
    def is_whole(self, reply: bytes) -> bool: ...

    @abstractmethod
    def acknowledges(self, reply: bytes) -> bool: ...


@dataclass(frozen=True)
class Run:
    acknowledged: list[bytes]
    refusals: list[bytes]
    latencies_s: list[float]
    elapsed_s: float
    generator_cpu_s: float


def drive(wires: Sequence[Wire], in_flight: int, seconds: float) -> Run:
    """Keeps `in_flight` writes under way, on the wires in turn, and closes the wires."""
    idle = deque(wires)
    pending: dict[Wire, tuple[bytes, float, bytes]] = {}
    answered: list[tuple[Wire, bytes, bytes, float]] = []
    with selectors.DefaultSelector() as selector:
        for wire in wires:
            selector.register(wire.socket, selectors.EVENT_READ, wire)
        started, cpu_before = time.perf_counter(), time.process_time()
        while True:
            while len(pending) < in_flight and (now := time.perf_counter()) < started + seconds:
                wire = idle.popleft()
                # Random, so that no log gains from compression and no two bodies are alike.
                body = base64.urlsafe_b64encode(os.urandom(BODY_BYTES * 3 // 4))
                pending[wire] = body, now, b""
                wire.socket.sendall(wire.request(body))
            if not pending:
                break
            ready = selector.select(PATIENCE_S)
            if not ready:
                raise TimeoutError(f"no write was answered for {PATIENCE_S} s")
            for key, _ in ready:
                wire = key.data
                received = wire.socket.recv(65536)
                if not received:
                    raise ConnectionError("a server closed its connection")
                if wire not in pending:
                    continue
                body, began, reply = pending.pop(wire)
                reply += received
                if wire.is_whole(reply):
                    answered.append((wire, body, reply, time.perf_counter() - began))
                    idle.append(wire)
                else:
                    pending[wire] = body, began, reply
        elapsed_s, cpu_s = time.perf_counter() - started, time.process_time() - cpu_before
    for wire in wires:
        wire.socket.close()

    run = Run([], [], [latency for *_, latency in answered], elapsed_s, cpu_s)
    for wire, body, reply, _ in answered:
        if wire.acknowledges(reply):
            run.acknowledged.append(body)
        else:
            run.refusals.append(reply)
    return run
