"""hubbub with its defaults, except that the limit on an agent's send rate is lifted."""

import secrets
from collections.abc import Mapping, Sequence
from typing import Any

import web
from load import Wire
from system import System

TOKEN = secrets.token_hex(16)
CLUSTER_SECRET = secrets.token_hex(16)


class Hubbub(System):
    name = "hubbub"
    synced = "yes"
    options: Sequence[str] = ()

    def command(self, node: int) -> tuple[Sequence[str], Mapping[str, str]]:
        arguments = ["serve", f"--data-dir={node}", f"--listen=127.0.0.1:{self.ports[node]}"]
        arguments += ["--send-rate=0", f"--node-name={node}", *self.options]
        if self.nodes > 1:
            peers = [f"127.0.0.1:{port}" for port in self.peer_ports]
            arguments += [f"--cluster-listen={peers[node]}", f"--seeds={','.join(peers)}"]
            arguments += [f"--bootstrap-size={self.nodes}"]
        return arguments, {"HUBBUB_ADMIN_TOKEN": TOKEN, "HUBBUB_CLUSTER_SECRET": CLUSTER_SECRET}

    def prepare(self) -> bool:
        return all(self._call("cluster_status", node)["healthy"] for node in range(self.nodes))

    def wire(self, node: int, client: int) -> Wire:
        agent = f"sender-{client}"
        self._call("join", node, project="default", agent=agent)
        path, headers = f"/mcp?project=default&agent={agent}", {"Authorization": f"Bearer {TOKEN}"}
        return web.McpWire(self.ports[node], path, headers, "send")

    def stored(self) -> list[bytes]:
        bodies: list[bytes] = []
        page: dict[str, Any] = {"next_cursor": "0", "truncated": True}
        while page["truncated"]:
            query = {"since": page["next_cursor"], "limit": 1000, "max_bytes": 1 << 20}
            page = self._call("check_messages", 0, project="default", **query)
            bodies += (row["body"].encode() for row in page["messages"])
        return bodies

    def leader(self) -> int:
        """The node that leads the project `default`."""
        return int(self._call("cluster_status", 0)["projects"][0]["leader"])

    def _call(self, tool: str, node: int, **arguments: object) -> dict[str, Any]:
        port, path = self.ports[node], f"/api/tools/{tool}"
        return dict(web.call(port, path, arguments, Authorization=f"Bearer {TOKEN}"))
