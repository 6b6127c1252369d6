"""Agents that send and pull over MCP without a break, and the check that nothing was lost."""

import itertools
import json
import threading
import time
from collections import Counter
from functools import partial

import urllib3

from programs import PATIENCE_S, POLL_S, Json, Task, eventually

SENDERS = 4
PAUSE_S = 0.05
RETRYABLE = ["unavailable", "outcome_unknown", "rate_limited"]
PAGE = {"limit": 1000, "max_bytes": 1 << 20}


class Client:
    def __init__(self, url: str, host: str, token: str) -> None:
        self.url, self.retries = f"{url}/mcp?project=default", Counter[str]()
        self.pool = urllib3.PoolManager(maxsize=SENDERS + 2, retries=False, timeout=20)
        self.headers = {
            "Host": host,
            "Authorization": f"Bearer {token}",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": "2025-06-18",
            # Each call then meets the Service's endpoints as they are at that moment.
            "Connection": "close",
        }

    def call(self, tool: str, **arguments: object) -> Json:
        """Repeats the call for as long as the errors say that it may."""
        params = {"name": tool, "arguments": arguments}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        deadline = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline:
            try:
                reply = self.pool.request("POST", self.url, json=body, headers=self.headers)
            except urllib3.exceptions.HTTPError:
                code = "no answer"
            else:
                result = reply.json().get("result", {})
                if "structuredContent" in result:
                    return dict(result["structuredContent"])
                error = json.loads(result["content"][0]["text"]) if result else reply.json()
                code = "unavailable" if reply.status == 503 else error["error"]["code"]
                assert code in RETRYABLE, error
            self.retries[code] += 1
            time.sleep(POLL_S)
        raise TimeoutError(f"{tool} never succeeded: {self.retries}")

    def history(self) -> list[tuple[int, str]]:
        rows: list[tuple[int, str]] = []
        page: Json = {"next_cursor": "0", "truncated": True}
        while page["truncated"]:
            page = self.call("check_messages", since=page["next_cursor"], **PAGE)
            rows += [(row["seq"], row["body"]) for row in page["messages"]]
        return rows


class Load:
    def __init__(self, client: Client) -> None:
        self.client, self.stopping = client, threading.Event()
        self.acknowledged: list[tuple[int, str]] = []
        self.pulled: list[tuple[int, str]] = []
        self.cursor = ""
        self.earlier = client.history()
        client.call("join", agent="reader")
        self.tasks = [Task(partial(self._send, f"sender-{number}")) for number in range(SENDERS)]
        self.tasks.append(Task(self._follow))

    def goes_on(self) -> None:
        """Waits until more rows have been sent and have arrived."""
        enough = len(self.acknowledged) + 5 * SENDERS

        def has_enough() -> bool:
            for task in self.tasks:
                task.check()
            return len(self.pulled) >= enough

        eventually("more rows arrive", has_enough)

    def finish(self) -> None:
        """Each acknowledged row is stored once, and reached the reader once, in order."""
        self.goes_on()
        self.stopping.set()
        for task in self.tasks:
            task.finish()
        while self._pull(wait_ms=0):
            pass
        print(f"{len(self.acknowledged)} rows, with the retries {dict(self.client.retries)}")
        assert self.client.history() == self.earlier + sorted(self.acknowledged)
        assert self.pulled == sorted(self.acknowledged)

    def _send(self, agent: str) -> None:
        self.client.call("join", agent=agent)
        for number in itertools.count():
            body = f"{agent}-{number}"
            sent = self.client.call("send", agent=agent, body=body, idempotency_key=body)
            self.acknowledged.append((sent["seq"], body))
            if self.stopping.wait(PAUSE_S):
                return

    def _follow(self) -> None:
        while not self.stopping.wait(PAUSE_S):
            self._pull(wait_ms=500)

    def _pull(self, wait_ms: int) -> bool:
        page = self.client.call(
            "pull_messages", agent="reader", cursor=self.cursor, wait_ms=wait_ms, **PAGE
        )
        self.pulled += [(row["seq"], row["body"]) for row in page["messages"]]
        self.cursor = page["next_cursor"]
        return bool(page["messages"])
