"""crosstalk-mcp, a message relay for coding agents, through MCP over HTTP."""

import secrets
from collections.abc import Mapping, Sequence

import web
from load import Wire
from system import System

TOKEN = secrets.token_hex(16)
AUTHORIZATION = {"Authorization": f"Bearer {TOKEN}"}


class Crosstalk(System):
    name = "crosstalk-mcp"
    synced = "SQLite's default"

    def command(self, node: int) -> tuple[Sequence[str], Mapping[str, str]]:
        return [], {"HOST": "127.0.0.1", "PORT": str(self.ports[node]), "RELAY_TOKEN": TOKEN}

    def prepare(self) -> bool:
        return self.stored() == []

    def wire(self, node: int, client: int) -> Wire:
        port, about = self.ports[node], {"name": "bench", "version": "1"}
        params = {"protocolVersion": web.MCP_VERSION, "capabilities": {}, "clientInfo": about}
        hello = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}
        with web.fetch(port, "/mcp", hello, AUTHORIZATION) as reply:
            reply.read()
            headers = {**AUTHORIZATION, "Mcp-Session-Id": reply.headers["Mcp-Session-Id"]}
        initialized = {"jsonrpc": "2.0", "method": "notifications/initialized"}
        web.fetch(port, "/mcp", initialized, headers).close()
        arguments = {"channel": "bench", "sender": f"sender-{client}", "type": "NOTE"}
        return web.McpWire(port, "/mcp", headers, "post_message", **arguments)

    def stored(self) -> list[bytes]:
        rows = web.call(self.ports[0], "/api/channels/bench/messages", **AUTHORIZATION)
        return [row["body"].encode() for row in rows]
