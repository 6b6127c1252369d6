"""Runs programs, and waits for what they bring about."""

import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("HUBBUB_BIN", ROOT / "target/debug/hubbub")).resolve()
# Only ends a test that hangs. No test depends on speed.
PATIENCE_S = 180
POLL_S = 0.2

Json = dict[str, Any]
T = TypeVar("T")


class Failed(Exception):
    """A program's error output."""


def run(*command: object, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
    done = subprocess.run(
        [str(word) for word in command],
        input=stdin,
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
    )
    if done.returncode:
        raise Failed(done.stderr + done.stdout)
    return done.stdout


@contextmanager
def running(log: Path, *command: object) -> Iterator[None]:
    words = [str(word) for word in command]
    with log.open("w") as output, subprocess.Popen(words, stdout=output, stderr=output) as process:
        try:
            yield
        finally:
            process.kill()


def eventually(what: str, look: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + PATIENCE_S
    while not (seen := look()):
        assert time.monotonic() < deadline, f"waited in vain until {what}"
        time.sleep(POLL_S)
    return seen


class Task(threading.Thread):
    """A thread whose failure reaches whoever finishes it."""

    def __init__(self, work: Callable[[], object]) -> None:
        super().__init__(daemon=True)
        self.work = work
        self.failure: Exception | None = None
        self.start()

    def run(self) -> None:
        try:
            self.work()
        except Exception as failure:
            self.failure = failure

    def check(self) -> None:
        if self.failure:
            raise self.failure

    def finish(self) -> None:
        self.join()
        self.check()
