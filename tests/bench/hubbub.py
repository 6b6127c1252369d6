"""hubbub with its defaults, except that the limit on an agent's send rate is lifted."""

import os
import secrets
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import web
from load import Wire
from system import BenchError, System

TOKEN = secrets.token_hex(16)
HEADERS = {"Authorization": f"Bearer {TOKEN}"}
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

    def client_variables(self) -> dict[str, str]:
        """For a command that calls the first node. It finds programs in the system's folder too."""
        return {
            "PATH": f"{self.folder}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(self.folder),
            "HUBBUB_URL": f"http://127.0.0.1:{self.ports[0]}",
            "HUBBUB_TOKEN": TOKEN,
        }

    def prepare(self) -> bool:
        return all(self.call_at("cluster_status", node)["healthy"] for node in range(self.nodes))

    def wire(self, node: int, client: int) -> Wire:
        return self.sender("default", node, client)

    def sender(self, project: str, node: int, client: int) -> Wire:
        agent = f"sender-{client}"
        self.call_at("join", node, project=project, agent=agent)
        path = f"/mcp?project={project}&agent={agent}"
        return web.McpWire(self.ports[node], path, HEADERS, "send")

    def stored(self) -> list[bytes]:
        return list(self.bodies("default"))

    def bodies(self, project: str) -> Iterator[bytes]:
        page: dict[str, Any] = {"next_cursor": "0", "truncated": True}
        while page["truncated"]:
            query = {"since": page["next_cursor"], "limit": 1000, "max_bytes": 1 << 20}
            page = self.call_at("check_messages", 0, project=project, **query)
            yield from (row["body"].encode() for row in page["messages"])

    def leader(self, project: str = "default") -> int:
        """The node that leads the project's shard."""
        places = self.call_at("cluster_status", 0)["projects"]
        return next(int(place["leader"]) for place in places if place["project"] == project)

    def followers(self, project: str = "default") -> list[int]:
        """The other nodes. A node that is alone stands in for them."""
        leader = self.leader(project)
        return [node for node in range(self.nodes) if node != leader] or [leader]

    def check_followers(self, nodes: Sequence[int], project: str = "default") -> None:
        if not set(nodes) <= set(self.followers(project)):
            raise BenchError(f"{self.label}: a node that was measured as a follower now leads")

    def call_at(self, tool: str, node: int, **arguments: object) -> dict[str, Any]:
        port, path = self.ports[node], f"/api/tools/{tool}"
        return dict(web.call(port, path, arguments, **HEADERS))
