"""The log and the dashboard on a project of a million rows: served, and drawn in Chromium."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

import coordination
from agent import Agent, new_project
from hubbub import HEADERS, TOKEN, Hubbub
from measures import MIB, SETTLE_S, Plan, Row
from system import BenchError

PROJECT, PAGE_ROWS, REPEATS = "large", 50, 200
SCRIPT = Path(__file__).parents[1] / "browser/speed.js"


def served_ms(system: Hubbub, path: str, row_mark: bytes, body: str | None = None) -> list[float]:
    taken = []
    with closing(HTTPConnection("127.0.0.1", system.ports[0])) as node:
        for _ in range(REPEATS):
            began = time.perf_counter()
            node.request("POST" if body else "GET", path, body and body.encode(), HEADERS)
            page = node.getresponse().read()
            taken.append(1000 * (time.perf_counter() - began))
            if page.count(row_mark) != PAGE_ROWS:
                raise BenchError(f"{path} is not a full page: {page[-300:]!r}")
    return taken


def timed(name: str, samples_ms: list[float], target_ms: int | None = None) -> Row:
    target = f"{target_ms} ms" if target_ms else ""
    return name, f"{median(samples_ms):.1f} ms", f"{max(samples_ms):.1f} ms", target


def table(system: Hubbub, node: Path, plan: Plan) -> Iterator[Row]:
    yield f"With {coordination.ROWS:,} rows", "Median", "Worst", "Target"
    with system.running(plan.scratch):
        new_project(system, PROJECT)
        coordination.fill(system, PROJECT)
        coordination.await_index(system, Agent(system, PROJECT))
        time.sleep(SETTLE_S)
        log, read_log = f"/log?project={PROJECT}", f"/api/tools/read_log?project={PROJECT}"
        yield timed("`/log` served", served_ms(system, log, b"<tr id="), 20)
        middle = f"{log}&before={coordination.ROWS // 2}"
        yield timed("`/log` served, halfway back", served_ms(system, middle, b"<tr id="))
        rows_ms = served_ms(system, read_log, b'"seq":', '{"room": "main"}')
        yield timed("The dashboard's first rows served", rows_ms, 20)
        command = [str(node), str(SCRIPT), f"http://127.0.0.1:{system.ports[0]}", PROJECT]
        seen = json.loads(
            subprocess.check_output(command, env=os.environ | {"HUBBUB_TOKEN": TOKEN})
        )

    yield timed("`/log` drawn, empty cache", seen["log_ms"], 300)
    yield timed("The dashboard drawn, empty cache", seen["uncached_ms"], 300)
    yield timed("The dashboard drawn, cached", seen["cached_ms"], 300)
    yield "The first load", f"{seen['first_load_bytes'] / 1000:.0f} KB", "", "200 KB"
    yield timed("From a send to its row on screen", seen["new_row_ms"], 100)
    floods = seen["floods"]
    under = f"At {min(part['rows_per_s'] for part in floods):,.0f} rows a second"
    yield timed(f"{under}: a key on screen", [ms for part in floods for ms in part["key_ms"]])
    yield timed(f"{under}: the last row on screen", [part["behind_ms"] for part in floods])
    heaps = ", ".join(f"{part['heap_bytes'] / MIB:.1f}" for part in floods)
    yield f"{under}: heap every 15 s", f"{heaps} MiB", "", "flat"
    nodes = ", ".join(str(part["nodes"]) for part in floods)
    yield f"{under}: DOM nodes every 15 s", nodes, "", "flat"
