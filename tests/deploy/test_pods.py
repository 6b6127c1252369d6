"""The chart's pods, running. Kubernetes decides when each starts and stops."""

import json
import re
from pathlib import Path

import pytest
import urllib3

from control_plane import ZONES
from deployment import Deployment
from programs import BINARY, Failed, run

PODS = ["hubbub-0", "hubbub-1", "hubbub-2"]
CHANGED = {"HUBBUB_BODY_BYTES_MAX": 1000}


def commands(text: str) -> str:
    """The indented lines of notes or of a refusal."""
    return "\n".join(re.findall(r"^  .*", text, re.MULTILINE))


def test_no_row_is_lost_through_a_restart_a_power_cut_and_scaling(deployment: Deployment) -> None:
    kubelet = deployment.kubelet
    notes = deployment.apply()
    deployment.settle()
    assert sorted(node["zone"] for node in deployment.status()["nodes"]) == ZONES
    follow_the_notes(deployment, notes)
    load = deployment.start_load()

    # Kubernetes restarts the last pod although the first is down, so the node itself must wait.
    first_addresses = {kubelet.pod(name).container.address for name in PODS}
    kubelet.cut_power("hubbub-0")
    last = kubelet.pod("hubbub-2").container
    deployment.apply(settings=CHANGED)
    deployment.until("the last pod waits", lambda: "before stopping" in last.log.read_text())
    load.goes_on()
    assert last.process.poll() is None
    kubelet.held.clear()
    deployment.settle()
    load.goes_on()
    addresses = {node["address"].split(":")[0] for node in deployment.status()["nodes"]}
    assert len(addresses - first_addresses) == 3
    with pytest.raises(Failed, match="1000"):
        deployment.hubbub("send", "x" * 1001)

    started = len(kubelet.history)
    deployment.apply(settings=CHANGED, replicaCount=4)
    deployment.settle()
    deployment.until("the new node has replicas", lambda: "hubbub-3" in replicas(deployment))
    assert len(kubelet.history) == started + 1, "growing restarted a pod"
    load.goes_on()

    # Every address changes at once, so only the DNS names can bring the nodes together.
    kubelet.cut_power(*PODS, "hubbub-3")
    deployment.until("the Service is empty", lambda: deployment.endpoints() == 0)
    kubelet.held.clear()
    deployment.settle()
    load.goes_on()

    with pytest.raises(Failed, match="would stop nodes that hold data") as refusal:
        deployment.apply(settings=CHANGED)
    deployment.shell(commands(str(refusal.value)))
    deployment.until("the removed pod is not ready", lambda: deployment.endpoints() == 3)
    deployment.apply(settings=CHANGED)
    deployment.settle()
    assert replicas(deployment) == set(PODS)
    load.finish()


def follow_the_notes(deployment: Deployment, notes: str) -> None:
    (deployment.folder / "home/.cursor").mkdir(parents=True)
    steps = commands(notes.partition("1. ")[2])
    said = deployment.shell(steps.replace("hubbub tail", "hubbub call whoami"))
    assert "Phase:          Succeeded" in said
    assert '"kim"' in said
    assert (
        "hubbub"
        in json.loads((deployment.folder / "home/.cursor/mcp.json").read_text())["mcpServers"]
    )


def replicas(deployment: Deployment) -> set[str]:
    return {name for group in deployment.status()["groups"] for name in group["replicas"]}


def test_the_notes_replace_the_admin_token(deployment: Deployment) -> None:
    notes = deployment.apply(replicaCount=1, stop={"delaySeconds": 0})
    deployment.settle()
    lost = deployment.secret("hubbub-admin")["token"]
    deployment.shell(commands(notes.partition("1. ")[0]))
    deployment.settle()
    deployment.hubbub("token", "list")
    with pytest.raises(Failed, match="token"):
        run(BINARY, "token", "list", env={"HUBBUB_URL": "127.0.0.1", "HUBBUB_TOKEN": lost})


def test_a_backup_over_tls_is_restored_into_a_new_cluster(deployment: Deployment) -> None:
    deployment.add_secret(
        "tls", certificate(deployment.folder, f"hubbub.{deployment.namespace}.svc")
    )
    values = {
        "tls": {"existingSecret": "tls"},
        "service": {"port": 443},
        "backup": {"enabled": True},
        "metrics": {"enabled": True},
        "otlp": {"endpoint": "http://127.0.0.1:4317", "sampleRatio": 0.01},
    }
    deployment.apply(**values, replicaCount=1)
    deployment.settle()
    deployment.hubbub("send", "before the backup")
    deployment.kubectl("create", "job", "now", "--from=cronjob/hubbub-backup")
    deployment.finish_job("now")
    deployment.hubbub("send", "after the backup")
    scraped = urllib3.request(
        "GET", f"http://{deployment.kubelet.pod('hubbub-0').container.address}:9464/metrics"
    )
    assert b"\nhubbub_" in scraped.data

    restore = {"file": "backup.hubbub"}
    with pytest.raises(Failed, match="data-hubbub-0 exists"):
        deployment.apply(**values, restore=restore)
    deployment.kubelet.cut_power("hubbub-0")
    deployment.helm("uninstall", "hubbub")
    deployment.kubectl("delete", "pvc", "data-hubbub-0")
    deployment.kubelet.held.clear()
    deployment.apply(**values, restore=restore)
    deployment.finish_job("hubbub-restore")
    deployment.apply(**values)
    deployment.settle()
    deployment.helm("test", "hubbub")
    assert replicas(deployment) == set(PODS)
    rows = deployment.hubbub("tail", "--no-follow", "--json").splitlines()
    assert [json.loads(row)["body"] for row in rows] == ["before the backup"]


def certificate(folder: Path, name: str) -> dict[str, str]:
    """The three files that cert-manager would put in a Secret."""
    new = ["openssl", "req", "-x509", "-noenc", "-newkey", "ed25519"]
    run(*new, "-subj", "/CN=authority", "-keyout", folder / "ca.key", "-out", folder / "ca.crt")
    run(
        *new,
        *["-subj", "/CN=hubbub", "-keyout", folder / "tls.key", "-out", folder / "tls.crt"],
        *["-CA", folder / "ca.crt", "-CAkey", folder / "ca.key"],
        *["-addext", f"subjectAltName=DNS:{name}", "-addext", "basicConstraints=CA:FALSE"],
    )
    return {file: (folder / file).read_text() for file in ["ca.crt", "tls.crt", "tls.key"]}
