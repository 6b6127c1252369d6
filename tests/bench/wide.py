"""Every tool, command and page, on a large node beside a small one."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median

import wide_calls
import wide_commands
from measures import SETTLE_S, Plan, Row
from system import BenchError
from wide_calls import CALLS, PAGES, arguments_of
from wide_commands import COMMANDS
from wide_node import LARGE, SMALL, Node
from wide_ways import Mcp, Reply, Rest, Stdio

CALL_REPEATS, COMMAND_REPEATS = 15, 3
TOOL_ROUTE = "/api/tools/"


def name_in(label: str) -> str:
    return label.split()[0].rstrip(",")


def require_all(offered: set[str], labels: Iterable[str], left_out: Iterable[str]) -> None:
    if odd := offered ^ {*map(name_in, labels), *left_out}:
        raise BenchError(f"neither timed nor left out, or no longer offered: {sorted(odd)}")


def operations(node: Node) -> set[str]:
    routes = json.loads(node.link.ask("GET", "/api/openapi.json").content)["paths"]
    return {route.removeprefix(TOOL_ROUTE) for route in routes if route.startswith(TOOL_ROUTE)}


def call(label: str, way: str, node: Node) -> Reply:
    node.way = next(it for it in (node.mcp, node.stdio, node.rest) if it.label == way)
    return node.way.call(name_in(label), arguments_of(CALLS[label], node))


def get(path: str, node: Node) -> Reply:
    return node.link.ask("GET", path)


def compare(
    label: str, way: str, nodes: Sequence[Node], timed: Callable[[Node], Reply], repeats: int
) -> Row:
    """The nodes take turns, so that noise falls on both."""
    for node in nodes:
        node.reconnect()
    replies = list(zip(*([timed(node) for node in nodes] for _ in range(repeats)), strict=True))
    small_ms, large_ms = (median(reply.ms for reply in taken) for taken in replies)
    sizes = (f"{median(len(reply.content) for reply in taken):,.0f}" for taken in replies)
    return label, way, f"{small_ms:,.2f}", f"{large_ms:,.2f}", f"{large_ms / small_ms:.1f}", *sizes


def table(program: Path, plan: Plan) -> Iterator[Row]:
    yield (
        *("Call", "Through", "Small node, median ms", "Large node, median ms", "Ratio"),
        *("Small reply, bytes", "Large reply, bytes"),
    )
    print("wide: filling the nodes", file=sys.stderr)
    with (
        Node(program, LARGE).filled(plan.scratch) as large,
        Node(program, SMALL).filled(plan.scratch) as small,
    ):
        nodes = small, large
        for node in nodes:
            wide_commands.make_tree(node)
        tools = small.mcp.tools() | small.stdio.tools()
        require_all(operations(small) | tools, CALLS, wide_calls.LEFT_OUT)
        require_all(wide_commands.offered(small), COMMANDS, wide_commands.LEFT_OUT)
        time.sleep(SETTLE_S)
        for path in PAGES:
            yield compare(f"`{path}`", "GET", nodes, partial(get, path), CALL_REPEATS)
        # Before the tools, whose many writes make the small node larger.
        for command in COMMANDS:
            timed = partial(wide_commands.timed, command)
            yield compare(f"`hubbub {command}`", "Command", nodes, timed, COMMAND_REPEATS)
        for label in CALLS:
            name = name_in(label)
            shown = label.replace(name, f"`{name}`", 1)
            for way in (Mcp, Stdio, Rest) if name in tools else (Rest,):
                timed = partial(call, label, way.label)
                yield compare(shown, way.label, nodes, timed, CALL_REPEATS)
