"""Sends and wakes under loads of other shapes, beside the plain case."""

import base64
import itertools
import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import median

import delay
from agent import Agent, Arguments
from hubbub import Hubbub
from load import BODY_BYTES, Wire
from measures import MANY, MIB, WARM_UP_S, Plan, Row
from system import BenchError, free_ports
from wakes import wakes_ms

LARGE_BODY_BYTES, PROJECTS, ROOMS = 64 << 10, 1000, 500
ONE_WAY_S = 0.01
WAKES = 100


class Shape(Hubbub):
    """The plain case: small bodies to one room."""

    title = "Plain"
    least_write_s = 0.0

    def furnish(self) -> None:
        self._numbers = itertools.count()
        for agent in ("sender", "reader"):
            self.call_at("join", 0, project="default", agent=agent)

    def send(self, body: str, number: int) -> Arguments:
        """The arguments of a send. Number 0 reaches the reader."""
        return {"body": body}

    def next_send(self, body: str) -> Arguments:
        return self.send(body, next(self._numbers))

    def wire(self, node: int, client: int) -> Wire:
        return Caller(self, "sender", node)


class Caller(Agent):
    def __init__(self, shape: Shape, name: str, node: int) -> None:
        super().__init__(shape, "default", name, node)
        self._shape = shape

    def request(self, body: bytes) -> bytes:
        return self._encode("send", self._shape.next_send(body.decode()))

    def begin(self, tool: str, **arguments: object) -> None:
        if tool == "send":
            arguments = self._shape.send(str(arguments["body"]), 0)
        elif tool == "pull_messages":
            # A default page would cut a large body.
            arguments["max_bytes"] = MIB
        super().begin(tool, **arguments)


class LargeBodies(Shape):
    title = "64 KiB bodies"

    def furnish(self) -> None:
        super().furnish()
        # Made beforehand to spare the generator, and too long for a log to compress its repeats.
        self._noise = base64.urlsafe_b64encode(os.urandom(48 * MIB)).decode()

    def send(self, body: str, number: int) -> Arguments:
        start = number * LARGE_BODY_BYTES % len(self._noise)
        return {"body": body + self._noise[start : start + LARGE_BODY_BYTES - len(body)]}

    def stored(self) -> list[bytes]:
        return [body[:BODY_BYTES] for body in super().stored() if len(body) == LARGE_BODY_BYTES]


class Direct(Shape):
    title = f"Direct messages to {MANY} agents"
    addressees = ("reader", *(f"peer-{number}" for number in range(1, MANY)))

    def furnish(self) -> None:
        super().furnish()
        for agent in self.addressees:
            self.call_at("join", 0, project="default", agent=agent)

    def send(self, body: str, number: int) -> Arguments:
        return {"body": body, "audience": [self.addressees[number % MANY]]}


class ManyProjects(Shape):
    title = f"Spread over {PROJECTS:,} projects"
    projects = ("default", *(f"project-{number}" for number in range(1, PROJECTS)))

    def furnish(self) -> None:
        super().furnish()
        for project in self.projects[1:]:
            self.call_at("project_create", 0, slug=project)
            self.call_at("join", 0, project=project, agent="sender")

    def send(self, body: str, number: int) -> Arguments:
        return {"body": body, "project": self.projects[number % PROJECTS]}

    def stored(self) -> list[bytes]:
        return [body for project in self.projects for body in self.bodies(project)]


class ManyRooms(Shape):
    title = f"A reader in {ROOMS} rooms, and sends to all"
    rooms = tuple(f"room-{number}" for number in range(ROOMS))

    def furnish(self) -> None:
        super().furnish()
        self.call_at("join", 0, project="default", agent="reader", rooms=self.rooms)

    def send(self, body: str, number: int) -> Arguments:
        return {"body": body, "room": self.rooms[number % ROOMS]}


class Distant(Shape):
    title = f"{2000 * ONE_WAY_S:.0f} ms between nodes"
    least_write_s = 2 * ONE_WAY_S

    def spawn(self, node: int) -> None:
        if not self.processes:
            self._proxy_ports = free_ports(self.nodes)
            routes = map("{}:{}".format, self._proxy_ports, self.peer_ports)
            # Kept after the nodes, so that it is watched and stopped with them.
            self.processes[self.nodes] = subprocess.Popen(
                [sys.executable, delay.__file__, str(ONE_WAY_S), *routes]
            )
        super().spawn(node)

    def command(self, node: int) -> tuple[Sequence[str], Mapping[str, str]]:
        arguments, variables = super().command(node)
        proxies = [f"127.0.0.1:{port}" for port in self._proxy_ports]
        kept = [argument for argument in arguments if not argument.startswith("--seeds=")]
        return [*kept, f"--advertise={proxies[node]}", f"--seeds={','.join(proxies)}"], variables


def measure(shape: Shape, plan: Plan) -> tuple[float, float, float, int]:
    """Sends a second, the median ms of a lone send and of a wake, and the refusals."""
    with shape.running(plan.scratch):
        shape.furnish()
        others = shape.followers()
        sender, reader = Caller(shape, "sender", others[0]), Caller(shape, "reader", others[-1])
        with sender.socket, reader.socket:
            wake_ms = median(itertools.islice(wakes_ms(sender, reader, 0), WAKES))
        shape.check_followers(others)
        one = shape.load(1, plan.seconds)
        shape.load(MANY, WARM_UP_S)
        many = shape.load(MANY, plan.seconds)
        if min(one.latencies_s) < shape.least_write_s:
            raise BenchError(f"{shape.title}: a write went around the delay")
    rate, refused = len(many.acknowledged) / many.elapsed_s, len(many.refusals + one.refusals)
    return rate, 1000 * median(one.latencies_s), wake_ms, refused


def table(program: Path, plan: Plan) -> Iterator[Row]:
    """The shapes take turns in each round. Each is compared with the plain case above it."""
    alone = [kind(program, 1) for kind in (Shape, LargeBodies, Direct, ManyProjects, ManyRooms)]
    clusters = [Shape(program, 3), Shape(program, 5), Distant(program, 3)]
    samples: defaultdict[Shape, list[tuple[float, float, float, int]]] = defaultdict(list)
    for shape in [*alone, *clusters] * plan.rounds:
        print(f"shapes: {shape.title}, {shape.label}", file=sys.stderr)
        samples[shape].append(measure(shape, plan))

    yield (
        *("Shape", "Nodes", f"Sends/s, {MANY} in flight", "Times plain"),
        *("A lone send, median ms", "Times plain", "Wake, median ms", "Times plain", "Refused"),
    )
    for group in (alone, clusters):
        plain: list[float] = []
        for shape in group:
            *columns, refused = zip(*samples[shape], strict=True)
            figures = [median(column) for column in columns]
            plain = plain or figures
            cells: list[str] = []
            for figure, base, decimals in zip(figures, plain, (0, 2, 2), strict=True):
                cells += f"{figure:,.{decimals}f}", f"{figure / base:.2f}"
            yield shape.title, str(shape.nodes), *cells, str(sum(refused))
