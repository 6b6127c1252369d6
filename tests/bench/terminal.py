"""How quickly the terminal dashboard answers, and what it holds, while rows pour in."""

import os
import pty
import select
import subprocess
import termios
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from statistics import median

import psutil

from hubbub import Hubbub
from load import BODY_BYTES, PATIENCE_S, percentile
from measures import Plan, Row
from system import BenchError

RATE, SENDERS = 1000, 20
LINES, COLUMNS = 40, 120
REST_S = 0.1
# A frame repaints only the cells that changed, so each sign is one character.
FIRST_MARK, HELP_SIGN, LIVE_SIGN = ord("一"), "↓", "●"


class Dashboard:
    def __init__(self, terminal: int, process: psutil.Process) -> None:
        self.terminal, self.process = terminal, process

    def read_until(self, sign: str, patience_s: float = PATIENCE_S) -> bool:
        deadline, seen = time.perf_counter() + patience_s, b""
        while sign.encode() not in seen and (left_s := deadline - time.perf_counter()) > 0:
            if select.select([self.terminal], [], [], left_s)[0]:
                seen = seen[-4:] + os.read(self.terminal, 1 << 16)
        return sign.encode() in seen

    def ms_until(self, sign: str) -> float:
        began = time.perf_counter()
        if not self.read_until(sign):
            raise BenchError(f"the dashboard never showed {sign}")
        return (time.perf_counter() - began) * 1000

    def rest(self) -> None:
        self.read_until("\0", REST_S)

    def resident_mib(self) -> float:
        return self.process.memory_info().rss / (1 << 20)


@contextmanager
def dashboard(system: Hubbub) -> Iterator[Dashboard]:
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (LINES, COLUMNS))
    variables = system.client_variables()
    command = [str(system.program), "dashboard", "--project=default"]
    with subprocess.Popen(
        command, env=variables, stdin=theirs, stdout=theirs, start_new_session=True
    ) as process:
        try:
            yield Dashboard(ours, psutil.Process(process.pid))
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


class Flood:
    """Rows at a steady rate, each of which begins with the mark of the moment."""

    def __init__(self, system: Hubbub) -> None:
        self.wires = [system.wire(0, client) for client in range(SENDERS)]
        self.mark = FIRST_MARK
        self.first_sent: dict[int, float] = {}

    def run(self, seconds: float) -> float:
        """Returns the rate that it reached."""
        began, sent = time.perf_counter(), 0
        while (elapsed_s := time.perf_counter() - began) < seconds:
            time.sleep(max(0, sent / RATE - elapsed_s))
            for wire in self.wires:
                self.first_sent.setdefault(mark := self.mark, time.perf_counter())
                body = chr(mark) + os.urandom(BODY_BYTES // 2).hex()
                wire.socket.sendall(wire.request(body.encode()))
            for wire in self.wires:
                reply = wire.receive()
                if not wire.acknowledges(reply):
                    raise BenchError(f"a send was refused: {reply[:500]!r}")
            sent += SENDERS
        return sent / elapsed_s


def spread(times_ms: list[float]) -> str:
    return f"{median(times_ms):.0f}, {percentile(times_ms, 0.95):.0f}"


def table(system: Hubbub, plan: Plan) -> Iterator[Row]:
    yield "Stretch", "Rows a second", "Row, ms (p50, p95)", "Key, ms (p50, p95)", "Resident MiB"
    with system.running(plan.scratch), dashboard(system) as shown, ThreadPoolExecutor(1) as pool:
        shown.ms_until(LIVE_SIGN)
        flood = Flood(system)
        for stretch in range(1, 2 * plan.rounds + 1):
            rate, rows_ms, keys_ms = pool.submit(flood.run, plan.seconds * 2), [], []
            while not rate.done():
                flood.mark += 1
                while not (rate.done() or shown.read_until(chr(flood.mark), REST_S)):
                    pass
                # The last mark may come too late for any row to bear it.
                if not rate.done():
                    rows_ms.append((time.perf_counter() - flood.first_sent[flood.mark]) * 1000)
                os.write(shown.terminal, b"?")
                keys_ms.append(shown.ms_until(HELP_SIGN))
                os.write(shown.terminal, b"q")
                shown.rest()
            figures = spread(rows_ms), spread(keys_ms), f"{shown.resident_mib():.1f}"
            yield str(stretch), f"{rate.result():,.0f}", *figures
