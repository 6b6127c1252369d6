"""Tasks, threads, search and files, on a large project beside an empty one."""

import hashlib
import itertools
import json
import os
import random
import string
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from statistics import median, quantiles
from typing import Any
from urllib.parse import urlsplit

import web
from hubbub import TOKEN, Hubbub
from load import PATIENCE_S, Run, drive
from measures import MANY, Plan, Row
from system import BenchError

Arguments = dict[str, Any]

ROWS, CLOSED_TASKS, OPEN_TASKS, THREAD_ROWS = 1_000_000, 100_000, 10, 20
REPEATS = 300
MIB = 1 << 20
FILE_MIB = 1024
HEADERS = {"Authorization": f"Bearer {TOKEN}"}

RANDOM = random.Random(1)
WORDS = ["".join(RANDOM.choices(string.ascii_lowercase, k=2 + n % 7)) for n in range(50_000)]
# Zipf's law, as in prose: the commonest word is in almost every row.
WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def prose(words: int = 50) -> str:
    return " ".join(RANDOM.choices(WORDS, cum_weights=WEIGHTS, k=words))


def talk() -> Iterator[Arguments]:
    return ({"body": prose()} for _ in itertools.count())


def tool_call(tool: str, arguments: Arguments) -> bytes:
    params = {"name": tool, "arguments": arguments}
    return json.dumps(
        {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    ).encode()


class Agent(web.HttpWire):
    """Calls tools over MCP: one at a time, or as a wire that sends `script`."""

    def __init__(self, system: Hubbub, project: str, name: str = "bench", node: int = 0) -> None:
        super().__init__(system.ports[node], f"/mcp?project={project}&agent={name}", HEADERS)
        self.script: Iterator[Arguments] = iter(())

    def _encode(self, tool: str, arguments: Arguments) -> bytes:
        return self.post(tool_call(tool, arguments))

    def request(self, body: bytes) -> bytes:
        return self._encode("send", next(self.script))

    def acknowledges(self, reply: bytes) -> bool:
        return b'"structuredContent":' in reply

    def call(self, tool: str, **arguments: object) -> Arguments:
        self.begin(tool, **arguments)
        return self.finish()

    def begin(self, tool: str, **arguments: object) -> None:
        request = self._encode(tool, arguments)
        self.began = time.perf_counter()
        self.socket.sendall(request)

    def finish(self) -> Arguments:
        reply = self.receive()
        self.last_ms = 1000 * (time.perf_counter() - self.began)
        return self.result(reply)

    def result(self, reply: bytes) -> Arguments:
        if not self.acknowledges(reply):
            raise BenchError(f"a call was refused: {reply[-300:]!r}")
        return dict(web.json_of(reply)["result"]["structuredContent"])


def new_project(system: Hubbub, project: str) -> Agent:
    agent = Agent(system, project)
    agent.call("project_create", slug=project)
    agent.call("join")
    return agent


def flood(system: Hubbub, project: str, script: Iterator[Arguments], seconds: float) -> Run:
    wires = [Agent(system, project) for _ in range(MANY)]
    for wire in wires:
        wire.script = script
    run = drive(wires, MANY, seconds)
    if run.refusals:
        raise BenchError(f"a send was refused: {run.refusals[0][-300:]!r}")
    return run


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
        while not has_indexed(large):
            pass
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
            figures = median(small_ms), median(large_ms), quantiles(large_ms, n=100)[-1]
            yield name, *(f"{ms:.2f}" for ms in figures), f"{figures[1] / figures[0]:.2f}"
        yield "The first search after the load", "", f"{caught_up_ms:,.0f}", "", ""


def has_indexed(agent: Agent) -> bool:
    try:
        return bool(agent.call("search_messages", query=WORDS[0])["messages"])
    except BenchError as refusal:
        if "catching up" not in str(refusal):
            raise
        return False


def indexing(systems: list[Hubbub], plan: Plan) -> Iterator[Row]:
    yield "System", "Sends/s, not indexing", "Sends/s, indexing", "Cost", "A search then, s"
    for system in systems:
        searches_s = []
        rates: dict[bool, list[float]] = {False: [], True: []}
        for _, indexes in itertools.product(range(plan.rounds), rates):
            system.options = [] if indexes else ["--index-on-demand"]
            with system.running(plan.scratch):
                searcher = new_project(system, "prose")
                flood(system, "prose", talk(), 2)
                run = flood(system, "prose", talk(), plan.seconds)
                rates[indexes].append(len(run.acknowledged) / run.elapsed_s)
                # Work that was only put off would show here.
                if indexes and has_indexed(searcher):
                    searches_s.append(searcher.last_ms / 1000)
        if len(searches_s) < plan.rounds:
            raise BenchError("a search right after the load found nothing")
        off, on = median(rates[False]), median(rates[True])
        cost = f"{off:,.0f}", f"{on:,.0f}", f"{1 - on / off:.0%}"
        yield system.label, *cost, f"{median(searches_s):.2f}"


def transfer(system: Hubbub) -> tuple[float, float]:
    """Seconds up and down."""
    agent, block = new_project(system, "files"), os.urandom(MIB)
    upload = agent.call("file_upload_begin", name="large", size=FILE_MIB * MIB)
    connection = HTTPConnection("127.0.0.1", system.ports[0], timeout=PATIENCE_S)
    began, route = time.perf_counter(), urlsplit(upload["put_url"])
    connection.request("PUT", f"{route.path}?{route.query}", itertools.repeat(block, FILE_MIB))
    connection.getresponse().read()
    stored = Agent(system, "files").call("file_upload_commit", id=upload["id"])
    up_s, began = time.perf_counter() - began, time.perf_counter()
    connection.request("GET", route.path, headers=HEADERS)
    reply, digest = connection.getresponse(), hashlib.sha256()
    while piece := reply.read(MIB):
        digest.update(piece)
    if digest.hexdigest() != stored["sha256"]:
        raise BenchError("the file came back changed")
    return up_s, time.perf_counter() - began


def files(systems: list[Hubbub], plan: Plan) -> Iterator[Row]:
    yield (
        *("System", "1 GiB up, s", "Down, s", "Extra MiB"),
        *("Send meanwhile, median ms", "Longest ms", "Send before, median ms"),
    )
    for system in systems:
        with system.running(plan.scratch), ThreadPoolExecutor() as pool:
            sender, during_ms = new_project(system, "talk"), []

            def paced_send(sender: Agent = sender) -> float:
                time.sleep(0.01)
                sender.call("send", body=prose())
                return sender.last_ms

            before_ms = [paced_send() for _ in range(REPEATS)]
            base = peak = system.largest_resident_bytes()
            moved = pool.submit(transfer, system)
            while not moved.done():
                during_ms.append(paced_send())
                peak = max(peak, system.largest_resident_bytes())
            figures = [*moved.result(), (peak - base) / MIB]
            figures += median(during_ms), max(during_ms), median(before_ms)
            yield system.label, *(f"{figure:.1f}" for figure in figures)
