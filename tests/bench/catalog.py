"""What reading the catalog and `whoami` cost, beside calls that do nothing."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

import web
from hubbub import HEADERS, Hubbub
from load import drive
from measures import MANY, Plan, Row
from system import BenchError

ITEMS, ITEM_BYTES = 1000, 1000


@dataclass(frozen=True)
class Call:
    label: str
    method: str
    params: str
    proof: bytes
    """What each reply must hold."""

    @staticmethod
    def of_tool(label: str, proof: bytes, tool: str, **arguments: object) -> "Call":
        return Call(label, "tools/call", json.dumps({"name": tool, "arguments": arguments}), proof)


# `ping` is MCP's own no-op, and takes rmcp's slower way. The refusal is the least that a tool call
# can cost: its token is checked and its arguments are read.
PING = Call("`ping`", "ping", "{}", b'"result":{')
REFUSAL = Call.of_tool("A tool call refused unrun", b"is required", "system_read")
READS = [
    Call.of_tool("`system_read`, 1 KB", b"provenance", "system_read", name="processes/p500"),
    Call.of_tool("`whoami`", b"default:admin.reader", "whoami"),
]
DIGESTS = [
    Call.of_tool("`system_list`, a default page", b'"truncated":true', "system_list"),
    Call.of_tool(
        f"`system_list`, {ITEMS:,} items",
        b'"count":%d' % ITEMS,
        "system_list",
        prefix="processes/",
        limit=ITEMS,
    ),
]


class CallWire(web.HttpWire):
    def __init__(self, port: int, call: Call) -> None:
        headers = {"MCP-Protocol-Version": web.MCP_VERSION, **HEADERS}
        super().__init__(port, "/mcp?project=default&agent=reader", headers)
        message = f'{{"jsonrpc":"2.0","id":1,"method":"{call.method}","params":{call.params}}}'
        self._request, self._proof = self.post(message.encode()), call.proof

    def request(self, body: bytes) -> bytes:
        return self._request

    def acknowledges(self, reply: bytes) -> bool:
        return super().acknowledges(reply) and self._proof in reply


def fill(system: Hubbub) -> None:
    system.call_at("join", 0, agent="reader")
    system.call_at(
        "project_seed", 0, content="Role: A benchmark\nRemote: git@git.example:team/bench.git"
    )
    for number in range(ITEMS):
        front = f"---\ndescription: {'When and how to follow this process. ' * 4}\n---\n"
        content = (front + "One step of the process.\n" * ITEM_BYTES)[:ITEM_BYTES]
        system.call_at(
            "system_publish", 0, name=f"processes/p{number}", content=content, provenance="bench"
        )


def cost_us(system: Hubbub, call: Call, in_flight: int, seconds: float) -> float:
    """The run's length over its calls, through all nodes in equal shares."""
    clients = range(max(in_flight, system.nodes))
    wires = [CallWire(system.ports[client % system.nodes], call) for client in clients]
    run = drive(wires, in_flight, seconds)
    if run.refusals:
        raise BenchError(f"{call.label} got a wrong reply: {run.refusals[0][:500]!r}")
    return run.elapsed_s * 1e6 / len(run.acknowledged)


def reads(systems: Sequence[Hubbub], plan: Plan) -> Iterator[Row]:
    """The calls take turns in each round, each for a fifth of a timed load."""
    yield "System", "In flight", "Call", "µs a call", "Times a `ping`", "Times a refusal"
    cases = [(1, call) for call in (PING, REFUSAL, *READS, *DIGESTS)]
    cases += [(MANY, call) for call in (PING, REFUSAL, *READS)]
    for system in systems:
        samples: defaultdict[tuple[int, Call], list[float]] = defaultdict(list)
        with system.running(plan.scratch):
            fill(system)
            for in_flight, call in cases * plan.rounds:
                samples[in_flight, call].append(cost_us(system, call, in_flight, plan.seconds / 5))
        cost = {case: median(taken) for case, taken in samples.items()}
        for (in_flight, call), own in cost.items():
            ratios = (own / cost[in_flight, no_op] for no_op in (PING, REFUSAL))
            cells = (f"{ratio:.2f}" if call in READS else "" for ratio in ratios)
            yield system.label, str(in_flight), call.label, f"{own:,.0f}", *cells
