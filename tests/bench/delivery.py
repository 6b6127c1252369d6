"""What runs beside an agent: the bridge's push, a hook with nothing to say, the stdio front end."""

import json
import os
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from statistics import median
from typing import IO, Any

import psutil

from hubbub import HEADERS, Hubbub
from load import percentile
from measures import Plan, Row
from system import BenchError

PUSHES, RUNS, CALLS = 300, 100, 200
# Lets an acknowledgement reach the log, as it would during a model's turn.
BETWEEN_PUSHES_S = 0.01
# The bridge's harness is this process, behind two named pipes and the two `cat`s that serve them.
RELAY = '#!/bin/sh\ncat "$HOME/from-harness" &\nexec cat > "$HOME/to-harness"\n'


def write(stream: IO[bytes] | None, **message: object) -> None:
    assert stream is not None
    stream.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    stream.flush()


def read(stream: IO[bytes] | None) -> dict[str, Any]:
    assert stream is not None
    return dict(json.loads(stream.readline()))


@contextmanager
def started(
    system: Hubbub, env: Mapping[str, str], *arguments: str
) -> Iterator[subprocess.Popen[bytes]]:
    pipe, command = subprocess.PIPE, [str(system.program), *arguments]
    with subprocess.Popen(
        command, env=env, cwd=system.folder, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def push_ms(system: Hubbub, env: Mapping[str, str]) -> list[float]:
    """From before a send, and so before its commit, until the harness has read the prompt."""
    (system.folder / "opencode").write_text(RELAY)
    (system.folder / "opencode").chmod(0o755)
    pipes = [system.folder / name for name in ("to-harness", "from-harness")]
    for pipe in pipes:
        os.mkfifo(pipe)
    headers = {**HEADERS, "Content-Type": "application/json"}
    taken = []
    with ExitStack() as stack:
        stack.enter_context(started(system, env, "bridge", "opencode"))
        inbound = stack.enter_context(pipes[0].open("rb"))
        outbound = stack.enter_context(pipes[1].open("wb"))
        sender = stack.enter_context(closing(HTTPConnection("127.0.0.1", system.ports[-1])))
        for result in ({"protocolVersion": 1}, {"sessionId": "bench"}):
            write(outbound, id=read(inbound)["id"], result=result)
        for index in range(PUSHES):
            time.sleep(BETWEEN_PUSHES_S)
            body = f"push {index} ".ljust(300, "x")
            began = time.perf_counter()
            sender.request("POST", "/api/tools/send", json.dumps({"body": body}).encode(), headers)
            prompt = read(inbound)
            taken.append(1000 * (time.perf_counter() - began))
            if body not in str(prompt) or b"seq" not in sender.getresponse().read():
                raise BenchError(f"the bridge pushed {prompt}")
            write(outbound, id=prompt["id"], result={"stopReason": "end_turn"})
    return taken


def call(front: subprocess.Popen[bytes], tool: str) -> dict[str, Any]:
    write(front.stdin, id=1, method="tools/call", params={"name": tool})
    return dict(read(front.stdout)["result"]["structuredContent"])


def hook(system: Hubbub, env: Mapping[str, str], event: str, **fields: object) -> bytes:
    given = json.dumps({"hook_event_name": event, "session_id": "bench", **fields}).encode()
    return subprocess.check_output([system.program, "hook", "claude"], input=given, env=env)


def hook_ms_and_resident_mib(system: Hubbub, env: Mapping[str, str]) -> tuple[list[float], float]:
    """The whole run of a joined agent's hook, and its front end's size after some calls."""
    with started(system, env, "stdio") as front:
        joined = call(front, "join")
        hook(system, env, "PostToolUse", tool_name="mcp__hubbub__join", tool_response=joined)
        taken = []
        for _ in range(RUNS):
            began = time.perf_counter()
            hook(system, env, "PostToolUse")
            taken.append(1000 * (time.perf_counter() - began))
        # A hook that fails is silent too, so it must show that it can deliver.
        subprocess.check_output([system.program, "send", "proof"], env=env)
        if b"proof" not in hook(system, env, "PostToolUse"):
            raise BenchError("the hook did not reach the bus")
        for _ in range(CALLS):
            call(front, "pull_messages")
        return taken, psutil.Process(front.pid).memory_info().rss / 2**20


def start_ms(system: Hubbub, env: Mapping[str, str]) -> float:
    """From the start of the process to its list of tools."""
    began = time.perf_counter()
    with started(system, env, "stdio") as front:
        write(front.stdin, id=1, method="tools/list")
        if not read(front.stdout)["result"]["tools"]:
            raise BenchError("the front end listed no tools")
        return 1000 * (time.perf_counter() - began)


def delivery(systems: list[Hubbub], plan: Plan) -> Iterator[Row]:
    yield (
        *("System", "Send to bridge's write, median ms", "p99 ms", "Empty hook, median ms"),
        *("stdio start, median ms", "stdio, MiB"),
    )
    for system in systems:
        with system.running(plan.scratch):
            env = system.client_variables()
            add = [str(system.program), "mcp", "add", "claude"]
            subprocess.run(add, env=env, check=True, capture_output=True)
            pushes = push_ms(system, env)
            hooks, resident_mib = hook_ms_and_resident_mib(system, env)
            starts = [start_ms(system, env) for _ in range(RUNS)]
        times = median(pushes), percentile(pushes, 0.99), median(hooks), median(starts)
        yield system.label, *(f"{ms:.2f}" for ms in times), f"{resident_mib:.1f}"
