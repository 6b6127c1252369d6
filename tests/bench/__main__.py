"""Measures hubbub and its baselines in one run, on loopback. docs/performance.md has the method."""

import argparse
import os
import shutil
import signal
import sys
from collections.abc import Iterable
from pathlib import Path

import backlog
import catalog
import coordination
import delivery
import files
import long
import measures
import memory
import offered
import pages
import quiet
import shapes
import spans
import stdio
import terminal
import waiting
import wakes
import wide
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
TABLES = ["rates", "offered", "rest", "wakes", "waiting", "backlog", "pauses", "size", "indexing"]
TABLES += ["files", "memory", "delivery", "stdio", "catalog", "spans", "pages", "terminal"]
TABLES += ["wide", "shapes", "quiet"]
ON_REQUEST = ["long"]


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
    option(
        "--tables", nargs="+", choices=TABLES + ON_REQUEST, default=TABLES, help="what to measure"
    )
    option("--entries", nargs="+", type=int, default=[10_000, 100_000], help="sizes of memory")
    option("--chart", type=Path, metavar="FILE", help="where `rates` draws an SVG chart")
    option("--minutes", type=float, default=30, help="the length of the load in `long`")
    option("--rows", type=int, default=10_000_000, help="the sends of the load in `long`")
    options = parser.parse_args()
    if min(options.seconds, options.rounds, options.minutes, options.rows) <= 0:
        parser.error("--seconds, --rounds, --minutes and --rows must be above 0")
    if options.chart and not ("rates" in options.tables and options.chart.parent.is_dir()):
        parser.error("--chart needs the table `rates`, and a folder that exists")
    # Leaves through the blocks that stop the servers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    plan = measures.Plan(options.scratch, options.seconds, options.rounds)
    alone, cluster = (Hubbub(find(options.hubbub), nodes) for nodes in (1, 3))
    if {"rates", "offered"}.intersection(options.tables):
        systems: list[System] = [alone, cluster]
        for program in options.baselines:
            kind, sizes = BASELINES[program]
            systems += (kind(find(program), nodes) for nodes in sizes)
        systems.sort(key=lambda system: system.nodes)
        if "rates" in options.tables:
            print_table(measures.rates(systems, plan, options.chart))
        if "offered" in options.tables:
            print_table(offered.table(systems, plan))
    if "rest" in options.tables:
        print_table(measures.at_rest([alone, cluster], plan))
    if "wakes" in options.tables:
        print_table(wakes.table([alone, cluster], plan))
    if "waiting" in options.tables:
        print_table(waiting.one_room([alone, cluster], plan))
        print_table(waiting.many_rooms(alone, plan))
    if "backlog" in options.tables:
        print_table(backlog.table(alone.program, plan))
    if "stdio" in options.tables:
        print_table(stdio.table(alone, plan))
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
        print_table(files.table([alone, cluster], plan))
    if "delivery" in options.tables:
        print_table(delivery.delivery([alone, cluster], plan))
    if "catalog" in options.tables:
        print_table(catalog.reads([alone, cluster], plan))
    if "spans" in options.tables:
        print_table(spans.table(alone.program, plan))
    if "pages" in options.tables:
        print_table(pages.table(alone, find("node"), plan))
    if "wide" in options.tables:
        print_table(wide.table(alone.program, plan))
    if "shapes" in options.tables:
        print_table(shapes.table(alone.program, plan))
    if "quiet" in options.tables:
        print_table(quiet.table(alone.program, plan))
    if "long" in options.tables:
        print_table(long.table(alone, options.rows, options.minutes, plan))


main()
