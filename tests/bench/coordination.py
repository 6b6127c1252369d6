"""Tasks, threads and search on a large project beside an empty one, and what indexing costs."""

import itertools
import time
from collections.abc import Callable, Iterator
from statistics import median

from agent import RANDOM, Agent, flood, has_indexed, new_project, prose, talk
from hubbub import Hubbub
from load import percentile
from measures import REPEATS, Plan, Row
from system import BenchError

ROWS, CLOSED_TASKS, OPEN_TASKS, THREAD_ROWS = 1_000_000, 100_000, 10, 20
INDEXING_PATIENCE_S = 600


def fill(system: Hubbub, project: str) -> None:
    """Asks for tasks, closes them, and talks. One thread is spread evenly through it all."""
    asks, rows = ({**row, "act": "ask"} for row in talk()), 0
    while rows < CLOSED_TASKS:
        rows += len(flood(system, project, asks, 1).acknowledged)
    closings = [{"body": "done", "act": "done", "task_id": seq} for seq in range(1, rows + 1)]
    gap = (ROWS - 2 * rows) // THREAD_ROWS
    thread = (
        {**row, "subject_ref": "#1"} if index % gap == 0 and index < gap * THREAD_ROWS else row
        for index, row in enumerate(talk())
    )
    script = itertools.chain(closings, thread)
    while rows < ROWS:
        rows += len(flood(system, project, script, 1).acknowledged)


def read_feed(agent: Agent) -> float:
    if len(agent.call("task_feed")["tasks"]) != OPEN_TASKS:
        raise BenchError("the feed is wrong")
    return agent.last_ms


def read_thread(agent: Agent) -> float:
    if len(agent.call("check_messages", subject_ref="#1")["messages"]) != THREAD_ROWS:
        raise BenchError("the thread is wrong")
    return agent.last_ms


def claim(agent: Agent) -> float:
    task = agent.call("send", body="work", act="ask")["task_id"]
    agent.call("send", body="mine", act="ack", task_id=task)
    return agent.last_ms


def at_size(system: Hubbub, plan: Plan) -> Iterator[Row]:
    yield "Call", "Empty project, median ms", "Large project, median ms", "p99 ms", "Ratio"
    with system.running(plan.scratch):
        new_project(system, "large")
        fill(system, "large")
        empty, large = new_project(system, "empty"), Agent(system, "large")
        for _ in range(THREAD_ROWS):
            empty.call("send", body=prose(), subject_ref="#1")
        for agent, _ in itertools.product((empty, large), range(OPEN_TASKS)):
            agent.call("send", body=prose(), act="ask")
        began = time.perf_counter()
        await_index(system, large)
        caught_up_ms = 1000 * (time.perf_counter() - began)
        time.sleep(5)

        def search(agent: Agent) -> float:
            agent.call("search_messages", query=prose(RANDOM.randint(1, 3)))
            return agent.last_ms

        calls: dict[str, Callable[[Agent], float]] = {
            "`task_feed`": read_feed,
            "A thread": read_thread,
            "A claim": claim,
            "`search_messages`": search,
        }
        for name, call in calls.items():
            small_ms, large_ms = zip(
                *((call(empty), call(large)) for _ in range(REPEATS)), strict=True
            )
            figures = median(small_ms), median(large_ms), percentile(large_ms, 0.99)
            yield name, *(f"{ms:.2f}" for ms in figures), f"{figures[1] / figures[0]:.2f}"
        yield "The first search after the load", "", f"{caught_up_ms:,.0f}", "", ""


def await_index(system: Hubbub, agent: Agent) -> None:
    system.wait_until(lambda: has_indexed(agent), 0.005, INDEXING_PATIENCE_S)


def indexing(systems: list[Hubbub], plan: Plan) -> Iterator[Row]:
    yield "System", "Sends/s, not indexing", "Sends/s, indexing", "Cost", "A search then, s"
    # Made beforehand, so that the generator is not what limits both rates.
    script = itertools.cycle(list(itertools.islice(talk(), 100_000)))

    for system in systems:
        searches_s = []
        rates: dict[bool, list[float]] = {False: [], True: []}
        for _, indexes in itertools.product(range(plan.rounds), rates):
            system.options = [] if indexes else ["--index-on-demand"]
            with system.running(plan.scratch):
                searcher = new_project(system, "prose")
                warm_up = flood(system, "prose", script, 2)
                run = flood(system, "prose", script, plan.seconds)
                rates[indexes].append(len(run.acknowledged) / run.elapsed_s)
                # Work that was only put off would show here.
                if indexes and has_indexed(searcher):
                    searches_s.append(searcher.last_ms / 1000)
                if len(list(system.bodies("prose"))) != len(
                    warm_up.acknowledged + run.acknowledged
                ):
                    raise BenchError("the project does not hold just the acknowledged rows")
        if len(searches_s) < plan.rounds:
            raise BenchError("a search right after the load found nothing")
        off, on = median(rates[False]), median(rates[True])
        cost = f"{off:,.0f}", f"{on:,.0f}", f"{1 - on / off:.0%}"
        yield system.label, *cost, f"{median(searches_s):.2f}"
