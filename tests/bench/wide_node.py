"""A node that is filled to a size, and the set-up that calls on it need."""

import itertools
import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import delivery
from agent import Agent, Arguments, has_indexed, prose
from hubbub import TOKEN, Hubbub
from measures import MANY, MIB
from shapes import LARGE_BODY_BYTES
from wide_ways import PROJECT, Link, Mcp, Rest, Stdio, Way

AGENTS = Mcp.agent, Stdio.agent, Rest.agent
SKILL = "skills/item-0"


@dataclass(frozen=True)
class Size:
    projects: int
    accounts: int
    members: int
    rooms: int
    peers: int
    direct_rows: int
    room_rows: int
    large_rows: int
    tasks: int
    records: int
    """Of each kind: reservations, keys, notes, memory entries, files and catalog items."""


SMALL = Size(2, 2, 2, 2, 2, 4, 60, 1, 2, 2)
LARGE = Size(1000, 1000, 300, 500, 1000, 30_000, 4000, 50, 3000, 2000)


def document() -> str:
    return f"---\ndescription: {prose(12)}.\n---\n{prose(150)}\n"


class Node(Hubbub):
    options = ("--embedding-model=none",)

    def __init__(self, program: Path, size: Size) -> None:
        super().__init__(program, 1)
        self.size, self._numbers = size, itertools.count()

    @contextmanager
    def filled(self, scratch: Path) -> Iterator[Self]:
        with self.running(scratch), closing(Link(self.ports[0])) as self.link:
            self._fill()
            self.variables = {
                **self.client_variables(),
                "HUBBUB_PROJECT": PROJECT,
            }
            for_stdio = {**self.variables, "HUBBUB_AGENT": Stdio.agent, "HUBBUB_TOOLS": "all"}
            with delivery.started(self, for_stdio, "stdio") as front:
                self.mcp, self.stdio, self.rest = Mcp(self.link), Stdio(front), Rest(self.link)
                self.way: Way = self.rest
                yield self

    def stored(self) -> list[bytes]:
        """No load runs here, so there is nothing to audit."""
        return []

    def reconnect(self) -> None:
        """The node closes a connection that idles, and making one is no part of a call."""
        self.link.close()
        self.link.connect()

    def call(self, tool: str, **arguments: object) -> Arguments:
        """As the agent of the way that is being timed."""
        return self.way.call(tool, arguments).result

    def as_admin(self, tool: str, **arguments: object) -> Arguments:
        return self._once(tool, arguments, TOKEN)

    def as_peer(self, tool: str, **arguments: object) -> Arguments:
        return self._once(tool, {"agent": "peer-0", **arguments}, self._tokens[0])

    def fresh(self, prefix: str = "new") -> str:
        return f"{prefix}-{next(self._numbers)}"

    def account(self, *projects: str) -> str:
        return str(
            self.as_admin("token_create", account=self.fresh(), projects=projects)["account"]
        )

    def disabled_account(self) -> str:
        return str(self.as_admin("account_disable", account=self.account())["account"])

    def project(self) -> str:
        return str(self.as_admin("project_create", slug=self.fresh())["project"])

    def drained_cursor(self) -> str:
        page: Arguments = {"truncated": True}
        while page.get("truncated"):
            page = self.call(
                "pull_messages", cursor=page.get("next_cursor"), limit=1000, max_bytes=MIB
            )
        return str(self.call("pull_messages", cursor=page["next_cursor"])["next_cursor"])

    def _once(self, tool: str, arguments: Arguments, token: str) -> Arguments:
        self.link.begin_tool(tool, arguments, f"project={PROJECT}", token)
        return dict(json.loads(self.link.finish().content))

    def _pour(self, tool: str, calls: Iterable[tuple[str, Arguments]]) -> list[Arguments]:
        """Makes the calls, each with its token, many at a time."""
        results, remaining = [], iter(calls)
        with ExitStack() as stack:
            links = [stack.enter_context(closing(Link(self.ports[0]))) for _ in range(MANY)]
            while batch := list(zip(links, remaining, strict=False)):
                for link, (token, arguments) in batch:
                    link.begin_tool(tool, arguments, f"project={PROJECT}", token)
                results += [json.loads(link.finish().content) for link, _ in batch]
        return results

    def _by_admin(self, tool: str, calls: Iterable[Arguments]) -> list[Arguments]:
        return self._pour(tool, zip(itertools.repeat(TOKEN), calls))

    def _by_peers(self, tool: str, calls: Iterable[Arguments]) -> list[Arguments]:
        """The peers take turns."""
        peers = itertools.cycle(range(self.size.peers))
        spoken = (
            (self._tokens[peer % self.size.members], {"agent": f"peer-{peer}", **arguments})
            for peer, arguments in zip(peers, calls, strict=False)
        )
        return self._pour(tool, spoken)

    def _fill(self) -> None:
        size, records = self.size, range(self.size.records)
        others = [f"project-{n}" for n in range(size.projects - 1)]
        self._by_admin("project_create", ({"slug": slug} for slug in [PROJECT, *others]))
        self._by_admin("send", ({"project": slug, "body": prose()} for slug in others))
        homes = itertools.chain([PROJECT] * size.members, itertools.cycle(others))
        accounts = (
            {"account": f"user-{n}", "projects": [next(homes)]} for n in range(size.accounts)
        )
        self._tokens = [made["token"] for made in self._by_admin("token_create", accounts)]
        rooms = [f"room-{n}" for n in range(size.rooms)]
        self._by_admin("join", ({"agent": agent, "rooms": rooms} for agent in AGENTS))
        self._by_peers("join", ({"rooms": [rooms[n % size.rooms]]} for n in range(size.peers)))

        large = ({"body": prose(15_000)[:LARGE_BODY_BYTES]} for _ in range(size.large_rows))
        self.large_seq = self._by_peers("send", large)[0]["seq"]
        tasks = self._by_peers("send", ({"body": prose(), "act": "ask"} for _ in range(size.tasks)))
        claims = ({"body": "mine", "act": "ack", "task_id": it["task_id"]} for it in tasks[::2])
        self._by_peers("send", claims)
        talk = ({"body": prose(), "room": rooms[n % size.rooms]} for n in range(size.room_rows))
        self.room_seq = self._by_peers("send", talk)[-1]["seq"]
        # Last, so that a read from the end has them all in its way.
        addressees = (f"peer-{(n + 1) % size.peers}" for n in range(size.direct_rows))
        self._by_peers("send", ({"body": prose(), "audience": [peer]} for peer in addressees))

        self._by_peers("reserve_paths", ({"paths": [f"src/part-{n}/**"]} for n in records))
        self._by_peers("memory_set", ({"key": f"key-{n}", "value": prose(10)} for n in records))
        for tool in ("memory_note", "remember"):
            self._by_peers(tool, ({"text": prose(30)} for _ in records))
        self._by_peers("file_upload", ({"name": f"{n}.txt", "text": prose()} for n in records))
        items = (
            {"name": f"skills/item-{n}", "content": document(), "provenance": "bench"}
            for n in records
        )
        self._by_admin("system_publish", items)
        self.file_id = self.as_admin("file_upload", name="a.txt", text=prose(150))["id"]
        self.as_admin("send", body="a file", files=[self.file_id])
        searcher = Agent(self, PROJECT, Mcp.agent)
        with searcher.socket:
            self.wait_until(lambda: has_indexed(searcher))
