"""What the stdio front end adds to a call: the same call through it and straight at the node."""

import json
import subprocess
import time
from collections.abc import Iterator
from statistics import median

from agent import Agent, tool_call
from delivery import started
from hubbub import Hubbub
from load import random_bodies
from measures import Plan, Row
from system import BenchError

WARM_UP_CALLS, CALLS = 100, 2_000


class Front:
    """Like `Agent`, it encodes before the clock starts and decodes after it stops."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin is not None and process.stdout is not None
        self._requests, self._replies = process.stdin, process.stdout

    def call(self, tool: str, **arguments: object) -> None:
        request = tool_call(tool, arguments) + b"\n"
        began = time.perf_counter()
        self._requests.write(request)
        self._requests.flush()
        reply = self._replies.readline()
        self.last_ms = 1000 * (time.perf_counter() - began)
        if "structuredContent" not in json.loads(reply).get("result", {}):
            raise BenchError(f"a call was refused: {reply[-300:]!r}")


def call_ms(system: Hubbub, caller: Agent | Front, tool: str) -> float:
    if tool == "send":
        body = next(random_bodies())
        caller.call(tool, body=body.decode())
        system.expect([body])
    else:
        caller.call(tool)
    return caller.last_ms


def table(system: Hubbub, plan: Plan) -> Iterator[Row]:
    yield "Call", "At the node, median ms", "Through stdio, median ms", "Added ms"
    with (
        system.running(plan.scratch),
        started(system, system.client_variables(), "stdio") as process,
    ):
        callers = Agent(system, "default"), Front(process)
        for caller in callers:
            caller.call("join")
        for tool in ("send", "list_rooms"):
            pairs = [
                [call_ms(system, caller, tool) for caller in callers]
                for _ in range(WARM_UP_CALLS + CALLS)
            ]
            straight, through = map(median, zip(*pairs[WARM_UP_CALLS:], strict=True))
            yield f"`{tool}`", *(f"{ms:.3f}" for ms in (straight, through, through - straight))
