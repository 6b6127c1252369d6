"""Many agents, each with a pull that waits on a connection of its own."""

import resource
import selectors
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from statistics import median

from agent import Agent, Arguments, new_project, prose
from hubbub import Hubbub
from load import PATIENCE_S
from measures import MIB, Plan, Row
from system import BenchError

PROJECT = "waiting"
IN_ONE_ROOM, SENDS, TO_PARK_S = 1_000, 10, 1
IN_MANY_ROOMS, ROOMS, SETTLE_S = 10_000, 1_000, 10
WAIT_S = 50
SPARE_FILES = 100


class Waiter(Agent):
    def __init__(self, system: Hubbub, number: int, room: str) -> None:
        super().__init__(system, PROJECT, f"waiter-{number}", number % system.nodes)
        self.room, self.partial = room, b""
        self.call("join", rooms=[room])
        self.park(self.call("pull_messages"))

    def park(self, after: Arguments) -> None:
        self.begin("pull_messages", cursor=after["next_cursor"], wait_ms=1000 * WAIT_S)


class Crowd:
    def __init__(self) -> None:
        self.waiters: list[Waiter] = []
        self.selector = selectors.DefaultSelector()

    def add(self, waiter: Waiter) -> None:
        self.waiters.append(waiter)
        self.selector.register(waiter.socket, selectors.EVENT_READ, waiter)

    def replies(self, seconds: float) -> Iterator[tuple[Waiter, bytes]]:
        deadline = time.perf_counter() + seconds
        while (left_s := deadline - time.perf_counter()) > 0:
            for key, _ in self.selector.select(left_s):
                waiter = key.data
                waiter.partial += waiter.read()
                if waiter.is_whole(waiter.partial):
                    reply, waiter.partial = waiter.partial, b""
                    yield waiter, reply

    def renew(self, seconds: float) -> int:
        """Parks each pull again as it ends, and counts them."""
        renewed = 0
        for waiter, reply in self.replies(seconds):
            page = waiter.result(reply)
            if page["messages"] or time.perf_counter() - waiter.began < 0.9 * WAIT_S:
                raise BenchError("a pull did not wait")
            waiter.park(page)
            renewed += 1
        return renewed


@contextmanager
def parked(system: Hubbub, rooms: Sequence[str]) -> Iterator[Crowd]:
    """One waiter for each of `rooms`. The nodes are running, so they keep their own file limit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = len(rooms) + SPARE_FILES
    if hard != resource.RLIM_INFINITY and hard < needed:
        raise BenchError(f"the hard limit on open files is {hard}, and {needed} are needed")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, needed), hard))
    crowd = Crowd()
    try:
        for number, room in enumerate(rooms):
            crowd.add(Waiter(system, number, room))
        yield crowd
    finally:
        crowd.selector.close()
        for waiter in crowd.waiters:
            waiter.socket.close()
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def check_page(page: Arguments, body: str) -> None:
    if [row["body"] for row in page["messages"]] != [body]:
        raise BenchError("a pull did not return just the row that was sent")


def fan_out_ms(sender: Agent, crowd: Crowd) -> tuple[float, float]:
    """Until the last waiter has the row, and how much of that the generator was at work."""
    body, replies = prose(), []
    # A pull that parks later than this only adds to the figure.
    time.sleep(TO_PARK_S)
    cpu_before_s = time.process_time()
    sender.begin("send", body=body)
    for reply in crowd.replies(PATIENCE_S):
        replies.append(reply)
        if len(replies) == len(crowd.waiters):
            break
    else:
        raise BenchError(f"only {len(replies)} pulls returned")
    taken_s, cpu_s = time.perf_counter() - sender.began, time.process_time() - cpu_before_s
    sender.finish()
    for waiter, received in replies:
        page = waiter.result(received)
        check_page(page, body)
        waiter.park(page)
    return 1000 * taken_s, 1000 * cpu_s


def one_room(systems: Sequence[Hubbub], plan: Plan) -> Iterator[Row]:
    yield (
        *("System", "Waiting in one room", "Until all have the row, median ms", "Worst ms"),
        "Generator's CPU, median ms",
    )
    for system in systems:
        with system.running(plan.scratch):
            new_project(system, PROJECT)
            with parked(system, ["main"] * IN_ONE_ROOM) as crowd:
                sender = Agent(system, PROJECT)
                ms, cpu_ms = zip(*(fan_out_ms(sender, crowd) for _ in range(SENDS)), strict=True)
        figures = median(ms), max(ms), median(cpu_ms)
        yield system.label, f"{IN_ONE_ROOM:,}", *(f"{figure:.1f}" for figure in figures)


def check_all_hear(sender: Agent, crowd: Crowd, rooms: Sequence[str]) -> None:
    for room in rooms:
        sender.call("send", room=room, body=room)
    deaf = set(crowd.waiters)
    for waiter, reply in crowd.replies(PATIENCE_S):
        page = waiter.result(reply)
        if not page["messages"]:
            waiter.park(page)
            continue
        check_page(page, waiter.room)
        deaf.remove(waiter)
        if not deaf:
            return
    raise BenchError(f"{len(deaf)} waiting agents did not get their room's row")


def many_rooms(system: Hubbub, plan: Plan) -> Iterator[Row]:
    """The window is as long as a wait, so it holds about one renewal for each agent."""
    yield "System", "Waiting", "Rooms", "Waits renewed", "Resident, peak MiB", "% of a core"
    rooms = [f"room-{number}" for number in range(ROOMS)]
    with system.running(plan.scratch):
        new_project(system, PROJECT)
        with parked(system, [rooms[number % ROOMS] for number in range(IN_MANY_ROOMS)]) as crowd:
            crowd.renew(SETTLE_S)
            began, cpu_before_s, renewals, peak = time.perf_counter(), system.cpu_s(), 0, 0
            for _ in range(WAIT_S):
                renewals += crowd.renew(1)
                peak = max(peak, system.largest_resident_bytes())
            cores = (system.cpu_s() - cpu_before_s) / (time.perf_counter() - began)
            check_all_hear(Agent(system, PROJECT), crowd, rooms)
    counts = (f"{count:,}" for count in (IN_MANY_ROOMS, ROOMS, renewals))
    yield system.label, *counts, f"{peak / MIB:.0f}", f"{100 * cores:.1f}"
