"""A release whose pods run, and whose Service answers."""

import json
import os
import shlex
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

import service
from control_plane import Api
from kubelet import Kubelet
from load import Client, Load
from programs import BINARY, Json, eventually, run
from release import Release

T = TypeVar("T")
# Only a real kubelet can serve these two commands.
KUBECTL = """kubectl() {
    case $3 in
        exec) "enter-$4" "${@:6}" ;;
        port-forward) ;;
        *) command kubectl "$@" ;;
    esac
}"""


class Deployment(Release):
    def __init__(self, api: Api, folder: Path, cleanup: ExitStack) -> None:
        super().__init__(api)
        self.folder, self.cleanup = folder, cleanup
        self.kubelet = Kubelet(api, self.namespace, folder)
        cleanup.callback(self.kubelet.close)
        self.addresses: set[tuple[str, int]] = set()

    def apply(self, **values: object) -> str:
        notes = super().apply(**values)
        spec = self.get("services/hubbub")["spec"]
        self.address = spec["clusterIP"], spec["ports"][0]["port"]
        for address in {self.address, ("127.0.0.1", 7801)} - self.addresses:
            self.cleanup.enter_context(service.proxy(self.api, self.namespace, "hubbub", address))
            self.addresses.add(address)
        return notes

    def until(self, what: str, look: Callable[[], T | None]) -> T:
        """Fails at once if a pod does."""

        def checked() -> T | None:
            self.kubelet.task.check()
            return look()

        return eventually(what, checked)

    def settle(self) -> None:
        """Waits until the pods are those of the latest upgrade, and all are ready."""

        def is_settled() -> bool:
            nodes = self.get("statefulsets/hubbub", "apps")
            status, wanted = nodes["status"], nodes["spec"]["replicas"]
            counts = {status.get(key) for key in ["replicas", "updatedReplicas", "readyReplicas"]}
            is_current = status.get("observedGeneration") == nodes["metadata"]["generation"]
            return is_current and counts == {wanted} and self.endpoints() == wanted

        self.until("the rollout is done", is_settled)

    def endpoints(self) -> int:
        return len(service.ready_endpoints(self.api, self.namespace, "hubbub"))

    def finish_job(self, name: str) -> None:
        def outcome() -> list[Json] | None:
            conditions: list[Json] = self.get(f"jobs/{name}", "batch")["status"].get("conditions")
            return [it for it in conditions or [] if it["type"] in ["Complete", "Failed"]]

        assert self.until(f"{name} ends", outcome)[0]["type"] == "Complete"

    def hubbub(self, *arguments: str, pod: str = "hubbub-0") -> str:
        return run(*self.kubelet.pod(pod).container.entrance(), "hubbub", *arguments)

    def status(self) -> Json:
        """Of the cluster, once it is healthy."""
        return dict(json.loads(self.hubbub("cluster", "status", "--wait", "2m", "--json")))

    def start_load(self) -> Load:
        token = self.hubbub("token", "create", "--account", "load", "--project", "default").strip()
        url = "http://{}:{}".format(*self.address)
        load = Load(Client(url, f"hubbub.{self.namespace}.svc.cluster.local", token))
        self.cleanup.callback(load.stopping.set)
        load.goes_on()
        return load

    def shell(self, commands: str) -> str:
        """Runs commands as a person pastes them, on a machine that has hubbub."""
        enter = shlex.join(self.kubelet.pod("hubbub-0").container.entrance())
        script = f'{KUBECTL}\nenter-hubbub-0() {{ {enter} "$@"; }}\n{commands}'
        home = self.folder / "home"
        home.mkdir(exist_ok=True)
        # Nothing else of this environment, since `hubbub mcp add` writes where variables point.
        programs = Path(run("which", "helm").strip()).parent
        variables = [f"HOME={home}", "USER=kim", f"KUBECONFIG={os.environ['KUBECONFIG']}"]
        variables.append(f"PATH={BINARY.parent}:{programs}:{os.defpath}")
        return run("env", "-iC", home, *variables, "bash", "-euo", "pipefail", "-c", script)
