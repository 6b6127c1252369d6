"""An agent catches up on many rows, in the largest pages that a node gives."""

import itertools
import json
import math
import re
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import web
from agent import Agent, Arguments
from hubbub import HEADERS, Hubbub
from load import random_bodies
from measures import MANY, MIB, Plan, Row
from system import BenchError

ROWS = 300_000
# The default limit on rows ends a page before 1 MiB, so a higher one is timed too.
LIMITS = (1000, 10_000)
CURSOR = re.compile(rb'"next_cursor":"([^"]*)"')
# What follows the rows in a reply is shorter than this.
TAIL_BYTES = 1024


class Puller(Agent):
    way = "`pull_messages` over MCP"

    def __init__(self, system: Hubbub, name: str, node: int) -> None:
        super().__init__(system, "default", name, node)

    def ask(self, cursor: str | None, **size: int) -> None:
        self.begin("pull_messages", **size, **({"cursor": cursor} if cursor else {}))


class Checker(web.HttpWire):
    way = "`check_messages` over REST"

    def __init__(self, system: Hubbub, name: str, node: int) -> None:
        super().__init__(system.ports[node], "/api/tools/check_messages", HEADERS)
        self._caller = {"project": "default", "agent": name}

    def request(self, body: bytes) -> bytes:
        return self.post(body)

    def ask(self, cursor: str | None, **size: int) -> None:
        query = {"since": cursor or "0", **self._caller, **size}
        self.socket.sendall(self.request(json.dumps(query).encode()))

    def result(self, reply: bytes) -> Arguments:
        return web.json_of(reply)


READERS: list[type[Puller | Checker]] = [Puller, Checker]


def catch_up(reader: Puller | Checker, sent: list[bytes], limit: int) -> tuple[float, float]:
    """Rows a second, and rows a page. While the clock runs it only finds each reply's cursor."""
    replies, cursor, more = [], None, True
    began = time.perf_counter()
    while more:
        reader.ask(cursor, limit=limit, max_bytes=MIB)
        replies.append(reader.receive())
        tail = replies[-1][-TAIL_BYTES:]
        if not (found := CURSOR.search(tail)):
            raise BenchError(f"a page has no cursor: {tail[-300:]!r}")
        cursor, more = found[1].decode(), b'"truncated":true' in tail
    taken_s = time.perf_counter() - began
    reader.socket.close()

    rows = (row for reply in replies for row in reader.result(reply)["messages"])
    read = [(row["seq"], row["body"].encode()) for row in rows]
    if read != sorted(read) or sorted(body for _, body in read) != sorted(sent):
        raise BenchError(f"{reader.way} did not give each row once, in order")
    return len(read) / taken_s, len(read) / len(replies)


def table(program: Path, plan: Plan) -> Iterator[Row]:
    yield "System", "Call", "Rows", "Rows a page", "Rows/s", "Range"
    names = {limit: [f"reader-{limit}-{n}" for n in range(plan.rounds)] for limit in LIMITS}
    for system in (Hubbub(program, nodes) for nodes in (1, 3)):
        system.options = [f"--page-rows-max={max(LIMITS)}"]
        with system.running(plan.scratch):
            for name in itertools.chain(*names.values()):
                Agent(system, "default", name).call("join")
            bodies = itertools.islice(random_bodies(), ROWS)
            sent = system.load(MANY, math.inf, bodies=bodies).acknowledged
            for kind, limit in itertools.product(READERS, LIMITS):
                node = system.followers()[0]
                rounds = (catch_up(kind(system, name, node), sent, limit) for name in names[limit])
                rates, page_rows = zip(*rounds, strict=True)
                system.check_followers([node])
                figures = (f"{n:,.0f}" for n in (len(sent), median(page_rows), median(rates)))
                yield system.label, kind.way, *figures, f"{min(rates):,.0f} to {max(rates):,.0f}"
