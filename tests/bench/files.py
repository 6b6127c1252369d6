"""A large file up and down, and what it does to the sends beside it."""

import itertools
import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from statistics import median
from urllib.parse import urlsplit

from agent import Agent, new_project, prose
from hubbub import HEADERS, Hubbub
from load import PATIENCE_S
from measures import MIB, REPEATS, Plan, Row
from system import BenchError

FILE_MIB = 1024


def transfer(system: Hubbub) -> tuple[float, float]:
    """Seconds up and down."""
    agent, block = new_project(system, "files"), os.urandom(MIB)
    upload = agent.call("file_upload_begin", name="large", size=FILE_MIB * MIB)
    connection = HTTPConnection("127.0.0.1", system.ports[0], timeout=PATIENCE_S)
    began, route = time.perf_counter(), urlsplit(upload["put_url"])
    connection.request("PUT", f"{route.path}?{route.query}", itertools.repeat(block, FILE_MIB))
    connection.getresponse().read()
    Agent(system, "files").call("file_upload_commit", id=upload["id"])
    up_s, began = time.perf_counter() - began, time.perf_counter()
    connection.request("GET", route.path, headers=HEADERS)
    reply = connection.getresponse()
    if any(reply.read(MIB) != block for _ in range(FILE_MIB)) or reply.read():
        raise BenchError("the file came back changed")
    return up_s, time.perf_counter() - began


def table(systems: list[Hubbub], plan: Plan) -> Iterator[Row]:
    yield (
        *("System", "1 GiB up, s", "Down, s", "Extra MiB"),
        *("Send meanwhile, median ms", "Longest ms", "Send before, median ms"),
    )
    for system in systems:
        with system.running(plan.scratch), ThreadPoolExecutor() as pool:
            sender, during_ms = new_project(system, "talk"), []

            def paced_send(sender: Agent = sender) -> float:
                time.sleep(0.01)
                sender.call("send", body=prose())
                return sender.last_ms

            before_ms = [paced_send() for _ in range(REPEATS)]
            base = peak = system.largest_resident_bytes()
            moved = pool.submit(transfer, system)
            while not moved.done():
                during_ms.append(paced_send())
                peak = max(peak, system.largest_resident_bytes())
            figures = [*moved.result(), (peak - base) / MIB]
            figures += median(during_ms), max(during_ms), median(before_ms)
            yield system.label, *(f"{figure:.1f}" for figure in figures)
