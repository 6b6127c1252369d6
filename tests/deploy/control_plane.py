"""Kubernetes' own API server, controllers, scheduler and DNS, with machines that exist on paper."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import urllib3

from network import GATEWAY, SERVICE_RANGE
from programs import Json, eventually, run, running

SERVER = f"https://{GATEWAY}:6443"
ETCD = "http://127.0.0.1:2379"
CONTROLLERS = [
    "disruption",
    "endpointslice",
    "garbagecollector",
    "job",
    "persistentvolume-binder",
    "pvc-protection",
    "serviceaccount",
    "statefulset",
]
ZONE_LABEL = "topology.kubernetes.io/zone"
ZONES = ["east", "north", "west"]
VOLUMES = 40


class Api:
    def __init__(self, authority: Path, token: str) -> None:
        self.headers = {"Authorization": f"Bearer {token}"}
        self.pool = urllib3.PoolManager(ca_certs=str(authority), maxsize=16, retries=False)

    def call(self, method: str, path: str, body: Json | None = None) -> Json:
        """Gives nothing for an object that is gone."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {**self.headers, "Content-Type": kind}
        reply = self.pool.request(method, SERVER + path, json=body, headers=headers)
        if reply.status == 404 and method != "POST":
            return {}
        assert reply.status < 300, reply.data
        return dict(reply.json())

    def items(self, path: str) -> list[Json]:
        return list(self.call("GET", path)["items"])

    def is_ready(self) -> bool:
        with suppress(urllib3.exceptions.HTTPError):
            return self.pool.request("GET", f"{SERVER}/readyz", headers=self.headers).status == 200
        return False


@contextmanager
def start(folder: Path) -> Iterator[Api]:
    token, authority = secrets.token_hex(), folder / "apiserver.crt"
    config = _write_config(folder, authority, token)
    os.environ.update(KUBECONFIG=str(config), KUBECACHEDIR=str(folder / "cache"))
    (folder / "tokens").write_text(f"{token},admin,1,system:masters\n")
    run("openssl", "ecparam", "-genkey", "-name", "prime256v1", "-out", folder / "accounts.key")
    (folder / "Corefile").write_text(
        f".:53 {{\nbind {GATEWAY}\nkubernetes cluster.local {{\nkubeconfig {config} test\n}}\n}}\n"
    )
    with ExitStack() as stack:

        def serve(program: str, *options: object) -> None:
            stack.enter_context(running(folder / f"{program}.log", program, *options))

        serve("etcd", f"--data-dir={folder}/etcd")
        serve(
            "kube-apiserver",
            f"--etcd-servers={ETCD}",
            f"--bind-address={GATEWAY}",
            f"--advertise-address={GATEWAY}",
            f"--cert-dir={folder}",
            f"--token-auth-file={folder}/tokens",
            f"--service-account-key-file={folder}/accounts.key",
            f"--service-account-signing-key-file={folder}/accounts.key",
            f"--service-account-issuer={SERVER}",
            f"--service-cluster-ip-range={SERVICE_RANGE}",
            "--feature-gates=PodTopologyLabelsAdmission=true",
            # No kubelet would lift the taint of a new machine.
            "--disable-admission-plugins=TaintNodesByCondition",
        )
        api = Api(authority, token)
        eventually("the API server is ready", api.is_ready)
        alone = [f"--kubeconfig={config}", "--leader-elect=false", "--secure-port=0"]
        serve("kube-controller-manager", *alone, f"--controllers={','.join(CONTROLLERS)}")
        serve("kube-scheduler", *alone)
        serve("coredns", "-conf", folder / "Corefile")
        _add_machines(api)
        _add_volumes(api, folder)
        yield api


def _write_config(folder: Path, authority: Path, token: str) -> Path:
    cluster = {"server": SERVER, "certificate-authority": str(authority)}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    path = folder / "kubeconfig"
    path.touch(0o600)
    path.write_text(json.dumps(config))
    return path


def _add_machines(api: Api) -> None:
    """The first zone's two are larger, so a scheduler that did not spread pods would fill them."""
    for number, zone in enumerate([ZONES[0], *ZONES]):
        name, size = f"machine-{number}", 1000 if zone == ZONES[0] else 16
        labels = {"kubernetes.io/hostname": name, ZONE_LABEL: zone}
        room = {"cpu": size, "memory": f"{size * 4}Gi", "pods": 100}
        machine = {"metadata": {"name": name, "labels": labels}, "status": {"capacity": room}}
        api.call("POST", "/api/v1/nodes", machine)


def _add_volumes(api: Api, folder: Path) -> None:
    for number in range(VOLUMES):
        path = folder / f"volume-{number}"
        # As on a newly formatted disk.
        (path / "lost+found").mkdir(parents=True)
        spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "50Gi"}}
        volume = {
            "metadata": {"name": path.name},
            "spec": {**spec, "hostPath": {"path": str(path)}},
        }
        api.call("POST", "/api/v1/persistentvolumes", volume)
