"""Measures hubbub and its baselines in one run, on loopback. docs/performance.md has the method."""

import argparse
import os
import shutil
import signal
import sys
from collections.abc import Iterable
from pathlib import Path

import catalog
import coordination
import delivery
import measures
import memory
import pages
import spans
import terminal
import wakes
from crosstalk import Crosstalk
from etcd import Etcd
from hubbub import Hubbub
from jetstream import JetStream
from system import System

TARGET = Path(__file__).parents[2] / "target"
BASELINES: dict[str, tuple[type[System], list[int]]] = {
    "etcd": (Etcd, [1, 3]),
    "nats-server": (JetStream, [3]),
    "crosstalk-mcp": (Crosstalk, [1]),
}
TABLES = ["rates", "rest", "wakes", "pauses", "size", "indexing", "files", "memory"]
TABLES += ["delivery", "catalog", "spans", "pages", "terminal"]


def find(program: str) -> Path:
    # A virtual environment's programs are beside its interpreter, whether or not it is active.
    path = os.pathsep.join([os.environ["PATH"], str(Path(sys.executable).parent)])
    found = shutil.which(program, path=path)
    if found is None:
        sys.exit(f"Cannot find {program}. docs/performance.md says how to install it.")
    return Path(found).absolute()


def print_table(rows: Iterable[measures.Row]) -> None:
    headings, *body = rows
    widths = [max(map(len, column)) for column in zip(headings, *body, strict=True)]
    for row in (headings, ["-" * width for width in widths], *body):
        print("|", " | ".join(map(str.ljust, row, widths)), "|")
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        "python tests/bench",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    option = parser.add_argument
    option("--hubbub", default=str(TARGET / "release/hubbub"), help="the binary")
    option("--seconds", type=float, default=5, help="the length of each timed load")
    option("--rounds", type=int, default=3, help="how often each rate is taken")
    option("--scratch", type=Path, default=TARGET, help="a folder on the disk to measure")
    option("--baselines", nargs="*", choices=BASELINES, default=[*BASELINES], help="what to run")
    option("--tables", nargs="+", choices=TABLES, default=TABLES, help="what to measure")
    option("--entries", nargs="+", type=int, default=[10_000, 100_000], help="sizes of memory")
    options = parser.parse_args()
    if options.seconds <= 0 or options.rounds <= 0:
        parser.error("--seconds and --rounds must be above 0")
    # Leaves through the blocks that stop the servers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    plan = measures.Plan(options.scratch, options.seconds, options.rounds)
    alone, cluster = (Hubbub(find(options.hubbub), nodes) for nodes in (1, 3))
    if "rates" in options.tables:
        systems: list[System] = [alone, cluster]
        for program in options.baselines:
            kind, sizes = BASELINES[program]
            systems += (kind(find(program), nodes) for nodes in sizes)
        print_table(measures.rates(sorted(systems, key=lambda system: system.nodes), plan))
    if "rest" in options.tables:
        print_table(measures.at_rest([alone, cluster], plan))
    if "wakes" in options.tables:
        print_table(wakes.table([alone, cluster], plan))
    if "pauses" in options.tables:
        print_table(measures.pauses(cluster, plan))
    if "memory" in options.tables:
        print_table(memory.table(alone.program, options.entries, plan))
    if "terminal" in options.tables:
        print_table(terminal.table(alone, plan))
    if "size" in options.tables:
        print_table(coordination.at_size(alone, plan))
    if "indexing" in options.tables:
        print_table(coordination.indexing([alone, cluster], plan))
    if "files" in options.tables:
        print_table(coordination.files([alone, cluster], plan))
    if "delivery" in options.tables:
        print_table(delivery.delivery([alone, cluster], plan))
    if "catalog" in options.tables:
        print_table(catalog.reads([alone, cluster], plan))
    if "spans" in options.tables:
        print_table(spans.table(alone.program, plan))
    if "pages" in options.tables:
        print_table(pages.table(alone, find("node"), plan))


main()
