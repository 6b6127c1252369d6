"""An agent that calls tools over MCP, and the made-up prose that it sends."""

import itertools
import json
import random
import string
import time
from collections.abc import Iterator
from typing import Any

import web
from hubbub import HEADERS, Hubbub
from load import Run, drive
from measures import MANY
from system import BenchError

Arguments = dict[str, Any]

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


def has_indexed(agent: Agent) -> bool:
    try:
        return bool(agent.call("search_messages", query=WORDS[0])["messages"])
    except BenchError as refusal:
        if "catching up" not in str(refusal):
            raise
        return False
