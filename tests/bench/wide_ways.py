"""The ways to call a tool. Each times it up to the reply's last byte, and fails on a refusal."""

import json
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from http.client import HTTPConnection

import delivery
import web
from agent import Arguments
from hubbub import TOKEN
from load import PATIENCE_S
from system import BenchError

PROJECT = "wide"


@dataclass(frozen=True)
class Reply:
    ms: float
    content: bytes
    result: Arguments = field(default_factory=dict)


class Link(HTTPConnection):
    def __init__(self, port: int) -> None:
        super().__init__("127.0.0.1", port, timeout=PATIENCE_S)

    def begin(self, method: str, path: str, body: bytes | None = None, token: str = TOKEN) -> None:
        self._path, self._began = path, time.perf_counter()
        self.request(method, path, body, {**web.HEADERS, "Authorization": f"Bearer {token}"})

    def begin_tool(self, tool: str, arguments: Arguments, query: str, token: str = TOKEN) -> None:
        self.begin("POST", f"/api/tools/{tool}?{query}", json.dumps(arguments).encode(), token)

    def finish(self) -> Reply:
        response = self.getresponse()
        content = response.read()
        ms = 1000 * (time.perf_counter() - self._began)
        if not 200 <= response.status < 300:
            raise BenchError(f"{self._path} answered {response.status}: {content[:300]!r}")
        return Reply(ms, content)

    def ask(self, method: str, path: str, body: bytes | None = None) -> Reply:
        self.begin(method, path, body)
        return self.finish()


class Way(ABC):
    """Each speaks as an agent of its own, since a stdio process lets nobody share one."""

    label: str
    agent: str

    @abstractmethod
    def call(self, tool: str, arguments: Arguments) -> Reply: ...


class Rest(Way):
    label, agent = "REST", "by-rest"

    def __init__(self, link: Link) -> None:
        self._link = link

    def call(self, tool: str, arguments: Arguments) -> Reply:
        self._link.begin_tool(tool, arguments, f"project={PROJECT}&agent={self.agent}")
        reply = self._link.finish()
        return Reply(reply.ms, reply.content, json.loads(reply.content))


class Rpc(Way):
    @abstractmethod
    def exchange(self, method: str, params: Mapping[str, object]) -> Reply: ...

    def call(self, tool: str, arguments: Arguments) -> Reply:
        reply = self.exchange("tools/call", {"name": tool, "arguments": arguments})
        result = json.loads(reply.content).get("result")
        if not result or result.get("isError"):
            raise BenchError(f"{tool} was refused over {self.label}: {reply.content[:400]!r}")
        return Reply(reply.ms, reply.content, result.get("structuredContent", {}))

    def tools(self) -> set[str]:
        listed = json.loads(self.exchange("tools/list", {}).content)["result"]["tools"]
        return {tool["name"] for tool in listed}


class Mcp(Rpc):
    label, agent = "MCP", "by-mcp"

    def __init__(self, link: Link) -> None:
        self._link = link

    def exchange(self, method: str, params: Mapping[str, object]) -> Reply:
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        path = f"/mcp?tools=all&project={PROJECT}&agent={self.agent}"
        return self._link.ask("POST", path, json.dumps(message).encode())


class Stdio(Rpc):
    label, agent = "stdio", "by-stdio"

    def __init__(self, front: subprocess.Popen[bytes]) -> None:
        self._front, self._last_id = front, 0

    def exchange(self, method: str, params: Mapping[str, object]) -> Reply:
        assert self._front.stdout is not None
        self._last_id += 1
        began = time.perf_counter()
        delivery.write(self._front.stdin, id=self._last_id, method=method, params=params)
        line = self._front.stdout.readline()
        return Reply(1000 * (time.perf_counter() - began), line)
