"""What tracing takes from the send rate, with every span exported and with 1% sampled."""

import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import permutations
from multiprocessing import get_context
from pathlib import Path
from statistics import mean, stdev

from hubbub import Hubbub
from measures import MANY, WARM_UP_S, Plan, Row
from system import BenchError

SHARES = {"none": None, "1%": 0.01, "all": 1.0}
# A batch that is not full leaves after 5 s.
LAST_BATCH_S = 5.5
# The machine's speed drifts from second to second, so the turns are shorter than that.
TURN_S = 0.1


class Receiver(ThreadingHTTPServer):
    """Takes OTLP over HTTP. It shares the cores, so it counts spans without decoding them."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Export)
        self.spans = get_context("fork").Value("q")


class Export(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Receiver

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        with self.server.spans.get_lock():
            # Every span has this attribute, once.
            self.server.spans.value += body.count(b"hubbub.node")
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")


@contextmanager
def receiving() -> Iterator[Receiver]:
    """In a process of its own, since a thread would take the generator's interpreter from it."""
    with Receiver() as receiver:
        process = get_context("fork").Process(target=receiver.serve_forever)
        process.start()
        try:
            yield receiver
        finally:
            process.kill()
            process.join()


class Traced(Hubbub):
    # An indexer would work through the others' turns. Without it, spans are a larger share.
    options = ("--index-on-demand",)

    def __init__(self, program: Path, nodes: int, share: float | None, port: int) -> None:
        super().__init__(program, nodes)
        self.variables = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": "" if share is None else f"http://127.0.0.1:{port}",
            "OTEL_TRACES_SAMPLER": "parentbased_traceidratio",
            "OTEL_TRACES_SAMPLER_ARG": str(share),
        }

    def command(self, node: int) -> tuple[Sequence[str], Mapping[str, str]]:
        arguments, variables = super().command(node)
        return arguments, {**variables, **self.variables}


@dataclass
class Tally:
    rates: list[float] = field(default_factory=list)
    writes: int = 0
    cpu_s: float = 0
    spans: int = 0


def take_turns(program: Path, nodes: int, plan: Plan, tallies: Mapping[str, Tally]) -> None:
    """Starts one system for each share, and loads them in turn, in every order equally often."""
    with ExitStack() as stack:
        receivers = {name: stack.enter_context(receiving()) for name in SHARES}
        systems = {
            name: stack.enter_context(
                Traced(program, nodes, share, receivers[name].server_port).running(plan.scratch)
            )
            for name, share in SHARES.items()
        }
        for name, system in systems.items():
            tallies[name].cpu_s -= system.cpu_s()
            tallies[name].writes += len(system.load(MANY, WARM_UP_S).acknowledged)
        wires = {name: system.wires(MANY) for name, system in systems.items()}
        orders = list(permutations(SHARES))
        for order in orders * max(1, round(plan.seconds / TURN_S / len(orders))):
            for name in order:
                run = systems[name].load(MANY, TURN_S, wires[name])
                if run.refusals:
                    raise BenchError(f"writes were refused with {name} of the sends traced")
                tallies[name].rates.append(len(run.acknowledged) / run.elapsed_s)
                tallies[name].writes += len(run.acknowledged)
        time.sleep(LAST_BATCH_S)
        for name, system in systems.items():
            if SHARES[name] and not receivers[name].spans.value:
                raise BenchError(f"no span arrived with {name} of the sends traced")
            tallies[name].cpu_s += system.cpu_s()
            tallies[name].spans += receivers[name].spans.value


def table(program: Path, plan: Plan) -> Iterator[Row]:
    yield (
        *("Nodes", "Sends traced", "Turns", "Writes/s", "Cost, % of the rate", "95% interval"),
        *("Server CPU, µs a write", "Spans received a write"),
    )
    for nodes in (1, 3):
        tallies = {name: Tally() for name in SHARES}
        for round_number in range(1, plan.rounds + 1):
            print(f"round {round_number} of {plan.rounds}: spans, {nodes} nodes", file=sys.stderr)
            take_turns(program, nodes, plan, tallies)
        plain = tallies["none"].rates
        for name, tally in tallies.items():
            pairs = zip(tally.rates, plain, strict=True)
            costs = [100 * (untraced - rate) / mean(plain) for rate, untraced in pairs]
            cost = f"{mean(costs):.1f}", f"± {2 * stdev(costs) / len(costs) ** 0.5:.1f}"
            yield (
                *(str(nodes), name, str(len(costs)), f"{mean(tally.rates):,.0f}"),
                *(("", "") if name == "none" else cost),
                f"{tally.cpu_s * 1e6 / tally.writes:,.1f}",
                f"{tally.spans / tally.writes:.3f}",
            )
