"""HTTP/1.1: wires for the load, and plain calls for setting up and reading back."""

import itertools
import json
import re
import urllib.request
from collections.abc import Mapping
from http.client import HTTPResponse
from typing import Any

from load import PATIENCE_S, Wire

HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
MCP_VERSION = "2025-11-25"
END_OF_HEAD = b"\r\n\r\n"
CONTENT_LENGTH = re.compile(rb"\r\ncontent-length: (\d+)", re.IGNORECASE)
WITHOUT_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(port: int, path: str, body: object, headers: Mapping[str, str]) -> HTTPResponse:
    """Posts `body` as JSON, or gets the path if that is `None`."""
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", data, HEADERS | {**headers})
    reply: HTTPResponse = WITHOUT_PROXY.open(request, timeout=PATIENCE_S)
    return reply


def call(port: int, path: str, body: object = None, **headers: str) -> Any:  # noqa: ANN401
    with fetch(port, path, body, headers) as reply:
        return json.load(reply)


def json_of(reply: bytes) -> dict[str, Any]:
    return dict(json.loads(reply.partition(END_OF_HEAD)[2]))


class HttpWire(Wire):
    def __init__(self, port: int, path: str, headers: Mapping[str, str]) -> None:
        super().__init__(port)
        every = {"Host": f"127.0.0.1:{port}", **HEADERS, **headers}
        lines = "".join(f"{name}: {value}\r\n" for name, value in every.items())
        self._head = f"POST {path} HTTP/1.1\r\n{lines}".encode()

    def post(self, content: bytes) -> bytes:
        return b"%bContent-Length: %d\r\n\r\n%b" % (self._head, len(content), content)

    def is_whole(self, reply: bytes) -> bool:
        head_end = reply.find(END_OF_HEAD)
        if head_end < 0:
            return False
        if length := CONTENT_LENGTH.search(reply, 0, head_end):
            return len(reply) >= head_end + len(END_OF_HEAD) + int(length[1])
        return reply.endswith(b"\r\n0\r\n\r\n")

    def acknowledges(self, reply: bytes) -> bool:
        return reply.startswith(b"HTTP/1.1 200")


class McpWire(HttpWire):
    """Calls a tool that takes a `body` besides `arguments`."""

    def __init__(
        self, port: int, path: str, headers: Mapping[str, str], tool: str, **arguments: str
    ) -> None:
        super().__init__(port, path, {"MCP-Protocol-Version": MCP_VERSION, **headers})
        params = json.dumps({"name": tool, "arguments": {**arguments, "body": "%b"}})
        self._call = b'{"jsonrpc":"2.0","id":%%d,"method":"tools/call","params":%b}' % (
            params.encode()
        )
        self._ids = itertools.count(1)

    def request(self, body: bytes) -> bytes:
        return self.post(self._call % (next(self._ids), body))

    def acknowledges(self, reply: bytes) -> bool:
        is_result = b'"result":' in reply and b'"isError":true' not in reply
        return super().acknowledges(reply) and is_result
