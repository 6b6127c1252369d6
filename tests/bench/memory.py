"""The speed and size of a project's memory, on one node with the default model."""

import os
import random
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from hubbub import Hubbub
from load import percentile
from measures import SETTLE_S, Plan, Row
from system import BenchError

DECISIONS = Path(__file__).parents[1] / "recall/decisions.txt"
NETWORK = ["HF_ENDPOINT", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"]
WRITERS = 8
SAMPLES = 200
EMBEDDING_PATIENCE_S, EMBEDDING_PATIENCE_S_EACH = 300, 0.05


class WithModel(Hubbub):
    def __init__(self, program: Path, cache: Path) -> None:
        super().__init__(program, nodes=1)
        self._cache = cache.resolve()

    def command(self, node: int) -> tuple[Sequence[str], Mapping[str, str]]:
        arguments, variables = super().command(node)
        network = {name: os.environ[name] for name in NETWORK if name in os.environ}
        return [*arguments, f"--model-cache={self._cache}"], {**variables, **network}

    def remember(self, text: str) -> None:
        if self.call_at("remember", 0, text=text).get("existing"):
            raise BenchError("two entries were alike")

    def is_hybrid(self, question: str) -> bool:
        return bool(self.call_at("recall_project_memory", 0, query=question)["mode"] == "hybrid")

    def recall(self, question: str) -> None:
        if not self.is_hybrid(question):
            raise BenchError("a timed recall went by words alone")

    def wait_embedded(self, entries: int) -> None:
        deadline = time.monotonic() + EMBEDDING_PATIENCE_S + entries * EMBEDDING_PATIENCE_S_EACH
        while not self.is_hybrid("ready"):
            if time.monotonic() > deadline:
                raise BenchError("the entries were not embedded")
            time.sleep(0.1)


def corpus() -> tuple[Callable[[int], str], list[str]]:
    """A maker of distinct entries of about 200 bytes, and the evaluation's questions."""
    lines = [line for line in DECISIONS.read_text().splitlines() if line and line[0] != "#"]
    facts = [line.removeprefix("= ") for line in lines if line.startswith("= ")]
    questions = [line.partition(": ")[2] for line in lines if not line.startswith("= ")]

    def entry(number: int) -> str:
        return f"Ticket {number}: {' '.join(random.Random(number).sample(facts, 2))}"

    return entry, questions


def timed_ms(call: Callable[[str], None], arguments: Sequence[str]) -> list[str]:
    """The median and the 99th percentile of calls made one at a time."""
    taken = []
    for argument in arguments:
        began = time.perf_counter()
        call(argument)
        taken.append(1000 * (time.perf_counter() - began))
    return [f"{median(taken):.1f}", f"{percentile(taken, 0.99):.1f}"]


def table(program: Path, sizes: Sequence[int], plan: Plan) -> Iterator[Row]:
    """Grows one memory through the sizes. The last entries before each are the timed ones."""
    yield (
        *("Entries", "Embedded a second", "remember, median ms", "p99", "Recall, median ms", "p99"),
        *("MiB added", "Restart to hybrid, s"),
    )
    entry, questions = corpus()
    with WithModel(program, plan.scratch / "models").running(plan.scratch) as node:
        time.sleep(SETTLE_S)
        empty_bytes, stored = node.largest_resident_bytes(), 1
        node.remember(entry(0))
        node.wait_embedded(stored)
        for size in sorted(sizes):
            print(f"filling memory to {size:,} entries", file=sys.stderr)
            bulk, began = range(stored, max(stored + 1, size - SAMPLES)), time.perf_counter()
            with ThreadPoolExecutor(WRITERS) as pool:
                list(pool.map(node.remember, map(entry, bulk)))
            node.wait_embedded(len(bulk))
            rate, stored = len(bulk) / (time.perf_counter() - began), bulk.stop + SAMPLES
            writes = timed_ms(node.remember, [entry(number) for number in range(bulk.stop, stored)])
            node.wait_embedded(SAMPLES)
            reads = timed_ms(node.recall, questions[:SAMPLES])
            added_mib = (node.largest_resident_bytes() - empty_bytes) / 2**20

            node.processes[0].terminate()
            node.processes[0].wait()
            began = time.perf_counter()
            node.spawn(0)
            node.wait_until(node.prepare)
            node.wait_embedded(stored)
            restart_s = time.perf_counter() - began
            yield (
                *(f"{stored:,}", f"{rate:,.0f}", *writes, *reads),
                *(f"{added_mib:.0f}", f"{restart_s:.1f}"),
            )
