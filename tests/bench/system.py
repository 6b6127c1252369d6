"""A system under test: its processes on loopback, and the audit of what it acknowledged."""

import os
import socket
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

import psutil

from load import PATIENCE_S, Pace, Run, Wire, drive


class BenchError(Exception):
    """The run cannot give an honest figure."""


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


class System(ABC):
    name: str
    synced: str

    def __init__(self, program: Path, nodes: int) -> None:
        self.program, self.nodes = program, nodes
        self.label = f"{self.name}, {nodes} node{'s' * (nodes > 1)}"

    @abstractmethod
    def command(self, node: int) -> tuple[Sequence[str], Mapping[str, str]]:
        """A node's arguments and variables."""

    @abstractmethod
    def prepare(self) -> bool:
        """Readies it for writes. Asked again while it is false or raises `OSError`."""

    @abstractmethod
    def wire(self, node: int, client: int) -> Wire: ...

    @abstractmethod
    def stored(self) -> list[bytes]:
        """Every body that it holds."""

    @contextmanager
    def running(self, scratch: Path) -> Iterator[Self]:
        """Starts it empty. On the way out, checks that it holds just what it acknowledged."""
        ports = free_ports(2 * self.nodes)
        self.ports, self.peer_ports = ports[: self.nodes], ports[self.nodes :]
        self.processes: dict[int, subprocess.Popen[bytes]] = {}
        self._acknowledged: list[bytes] = []
        with tempfile.TemporaryDirectory(prefix="bench-", dir=scratch) as folder:
            self.folder = Path(folder).resolve()
            try:
                for node in range(self.nodes):
                    self.spawn(node)
                self.wait_until(self.prepare)
                yield self
                self._audit()
            except Exception as error:
                error.add_note(f"The end of the log of {self.label}:\n{self._log()}")
                raise
            finally:
                for process in self.processes.values():
                    process.kill()
                    process.wait()

    def spawn(self, node: int) -> None:
        arguments, variables = self.command(node)
        with (self.folder / "log").open("ab") as log:
            self.processes[node] = subprocess.Popen(
                [self.program, *arguments],
                env={"PATH": os.environ["PATH"], "HOME": str(self.folder), **variables},
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def wait_until(
        self, holds: Callable[[], bool], every_s: float = 0.1, patience_s: float = PATIENCE_S
    ) -> None:
        deadline = time.monotonic() + patience_s
        while time.monotonic() < deadline:
            if any(process.poll() is not None for process in self.processes.values()):
                raise BenchError(f"{self.label}: a process exited")
            with suppress(OSError):
                if holds():
                    return
            time.sleep(every_s)
        raise BenchError(f"{self.label} did not get ready")

    def wires(self, count: int, through: Sequence[int] = ()) -> list[Wire]:
        """To the given nodes, or all of them, in equal shares. Each node gets at least one."""
        nodes = through or range(self.nodes)
        clients = range(max(count, len(nodes)))
        return [self.wire(nodes[client % len(nodes)], client) for client in clients]

    def load(
        self,
        in_flight: int,
        seconds: float,
        wires: Sequence[Wire] = (),
        bodies: Iterator[bytes] | None = None,
        pace: Pace | None = None,
    ) -> Run:
        """Writes on the given wires, or on new ones to all the nodes."""
        run = drive(wires or self.wires(in_flight), in_flight, seconds, bodies, pace)
        self.expect(run.acknowledged)
        if not run.acknowledged:
            raise BenchError(f"{self.label} acknowledged nothing: {run.refusals[:1]}")
        return run

    def expect(self, acknowledged: Iterable[bytes]) -> None:
        """Adds to the bodies that the audit must find."""
        self._acknowledged += acknowledged

    def cpu_s(self) -> float:
        """The processor time that its nodes have used so far."""
        times = [psutil.Process(process.pid).cpu_times() for process in self.processes.values()]
        return sum(used.user + used.system for used in times)

    def largest_resident_bytes(self) -> int:
        return max(psutil.Process(node.pid).memory_info().rss for node in self.processes.values())

    def _audit(self) -> None:
        stored = self.stored()
        lost = len(set(self._acknowledged).difference(stored))
        doubled = len(stored) - len(set(stored))
        if lost or doubled:
            raise BenchError(f"{self.label} lost {lost} acknowledged writes and doubled {doubled}")

    def _log(self) -> str:
        return "\n".join((self.folder / "log").read_text(errors="replace").splitlines()[-20:])
