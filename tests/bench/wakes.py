"""From the start of a send to the return of another agent's waiting pull, both at followers."""

import time
from collections.abc import Iterator, Sequence
from statistics import median

import bare
from agent import Agent, new_project, prose
from hubbub import Hubbub
from load import percentile
from measures import Plan, Row
from system import BenchError

RESTS_S = (0.005, 0.0)


def wakes_ms(sender: Agent, reader: Agent, rest_s: float) -> Iterator[float]:
    page = reader.call("pull_messages", limit=1000, max_bytes=1 << 20)
    for _ in range(bare.WAKES):
        reader.begin("pull_messages", cursor=page["next_cursor"], wait_ms=10_000)
        # Gives the pull the time to park. One that is later than this only adds to the figure.
        sender.call("list_rooms")
        body = prose()
        time.sleep(rest_s)
        sender.begin("send", body=body)
        page = reader.finish()
        yield reader.last_ms - 1000 * (sender.began - reader.began)
        if [row["seq"] for row in page["messages"]] != [sender.finish()["seq"]]:
            raise BenchError("a pull did not return just the row that was sent")
    reader.call("pull_messages", cursor=page["next_cursor"])


def table(systems: Sequence[Hubbub], plan: Plan) -> Iterator[Row]:
    yield "System", "Rest before, ms", "Wake, median ms", "p99 ms", "Bare wake, median ms"
    for system in systems:
        with system.running(plan.scratch):
            new_project(system, "wakes")
            followers = system.followers("wakes")
            sender = Agent(system, "wakes", node=followers[0])
            reader = Agent(system, "wakes", "reader", followers[-1])
            reader.call("join")
            for rest_s in RESTS_S:
                rounds = []
                for _ in range(plan.rounds):
                    times = list(wakes_ms(sender, reader, rest_s))
                    system.check_followers(followers, "wakes")
                    floor = bare.wake_ms(plan.scratch, rest_s)
                    rounds.append((median(times), percentile(times, 0.99), floor))
                figures = (f"{median(ms):.2f}" for ms in zip(*rounds, strict=True))
                yield system.label, f"{1000 * rest_s:.0f}", *figures
