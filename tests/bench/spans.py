"""What tracing takes from the send rate, with every span exported and with 1% sampled."""

import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median

from hubbub import Hubbub
from measures import MANY, WARM_UP_S, Plan, Row, Sample
from system import BenchError

SHARES = {"none": None, "1%": 0.01, "all": 1.0}
# A batch that is not full leaves after 5 s.
LAST_BATCH_S = 5.5


class Receiver(ThreadingHTTPServer):
    """Takes OTLP over HTTP. It shares the cores, so it counts spans without decoding them."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Export)
        self.batches: list[int] = []


class Export(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Receiver

    def do_POST(self) -> None:
        # Every span has this attribute, once.
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.batches.append(body.count(b"hubbub.node"))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")


@contextmanager
def receiving() -> Iterator[Receiver]:
    with Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever).start()
        try:
            yield receiver
        finally:
            receiver.shutdown()


class Traced(Hubbub):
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


def measure(program: Path, nodes: int, share: float | None, plan: Plan) -> tuple[Sample, float]:
    """A sample, and the spans that arrived for each write of the whole run."""
    with receiving() as receiver:
        system = Traced(program, nodes, share, receiver.server_port)
        with system.running(plan.scratch):
            system.load(MANY, WARM_UP_S)
            sample = Sample.take(system, MANY, plan.seconds)
            writes = len(system.stored())
            if share is not None:
                time.sleep(LAST_BATCH_S)
                system.wait_until(lambda: any(receiver.batches))
        return sample, sum(receiver.batches) / writes


def table(program: Path, plan: Plan) -> Iterator[Row]:
    """Each cost is against the run without export of the same round."""
    taken: defaultdict[tuple[int, str], list[tuple[Sample, float]]] = defaultdict(list)
    for round_number in range(1, plan.rounds + 1):
        for nodes in (1, 3):
            print(f"round {round_number} of {plan.rounds}: spans, {nodes} nodes", file=sys.stderr)
            for name, share in SHARES.items():
                taken[nodes, name].append(measure(program, nodes, share, plan))

    yield (
        *("Nodes", "Sends traced", "Writes/s", "Cost, % of the rate", "Range of the cost"),
        *("Server CPU, µs a write", "Spans received a write"),
    )
    for (nodes, name), runs in taken.items():
        samples = [sample for sample, _ in runs]
        if any(sample.refused for sample in samples):
            raise BenchError(f"writes were refused with {name} of the sends traced")
        pairs = zip(samples, taken[nodes, "none"], strict=True)
        costs = [100 * (1 - sample.rate / plain.rate) for sample, (plain, _) in pairs]
        cost = f"{median(costs):.1f}", f"{min(costs):.1f} to {max(costs):.1f}"
        yield (
            *(str(nodes), name, f"{median(sample.rate for sample in samples):,.0f}"),
            *(("", "") if name == "none" else cost),
            f"{median(sample.server_us_per_write for sample in samples):,.1f}",
            f"{median(spans for _, spans in runs):.3f}",
        )
