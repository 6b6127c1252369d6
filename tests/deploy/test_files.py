"""The Compose file, the systemd unit and the release workflow."""

import json
import re
import signal
import tomllib
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import pytest

import network
from container import Container, Mount
from programs import BINARY, ROOT, Failed, Json, eventually, run
from release import CHART

DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text()
COMPOSE = ["docker-compose", "--file", ROOT / "deploy/compose.yaml", "--env-file", "/dev/null"]
UNIT = (ROOT / "deploy/hubbub.service").read_text()


def directive(name: str) -> str:
    (value,) = re.findall(rf"^{name} (.*)", DOCKERFILE, re.MULTILINE)
    return str(value)


def assignments(words: list[str]) -> dict[str, str]:
    return dict(word.split("=", 1) for word in words)


def test_the_compose_files_nodes_form_a_cluster(tmp_path: Path, cleanup: ExitStack) -> None:
    secret = {"HUBBUB_CLUSTER_SECRET": "the-secret-of-a-test"}
    services = json.loads(run(*COMPOSE, "config", "--format=json", env=secret))["services"]
    assert {port["host_ip"] for it in services.values() for port in it["ports"]} == {"127.0.0.1"}
    addresses = {name: network.new_address() for name in services}
    hosts = tmp_path / "hosts"
    hosts.write_text("".join(f"{address} {name}\n" for name, address in addresses.items()))
    nodes = {}
    for name, service in services.items():
        if "build" in service:
            (volume,) = service["volumes"]
            (data := tmp_path / volume["source"]).mkdir()
            nodes[name] = Container(
                hostname=service["hostname"],
                address=addresses[name],
                user=int(directive("USER").partition(":")[0]),
                command=json.loads(directive("ENTRYPOINT")) + json.loads(directive("CMD")),
                environment=assignments(directive("ENV").split()) | service["environment"],
                mounts=[Mount(hosts, "/etc/hosts"), Mount(data, volume["target"], False)],
                log=tmp_path / f"{name}.log",
            )
            cleanup.callback(nodes[name].stop, signal.SIGKILL)

    for name, node in nodes.items():
        eventually(f"{name} passes its health check", partial(passes, node, services[name]))
    hubbub = [*nodes["a"].entrance(), "hubbub"]
    token = run(*hubbub, "token", "create", "--account", "kim", "--project", "default").strip()
    as_kim = {"HUBBUB_TOKEN": token, "HOME": str(tmp_path)}
    run(BINARY, "send", "hello", env={**as_kim, "HUBBUB_URL": addresses["b"]})
    assert "hello" in run(
        BINARY, "tail", "--no-follow", env={**as_kim, "HUBBUB_URL": addresses["c"]}
    )


def passes(node: Container, service: Json) -> bool:
    assert node.process.poll() is None, node.log.read_text()
    with suppress(Failed):
        run(*node.entrance(), *service["healthcheck"]["test"][1:])
        return True
    return False


def test_the_compose_file_has_no_secret_of_its_own() -> None:
    with pytest.raises(Failed, match="HUBBUB_CLUSTER_SECRET"):
        run(*COMPOSE, "config", env={"HUBBUB_CLUSTER_SECRET": ""})


def test_systemd_accepts_the_unit_and_its_command_serves(
    tmp_path: Path, cleanup: ExitStack
) -> None:
    def settings(name: str) -> list[str]:
        return re.findall(rf"^{name}=(.*)", UNIT, re.MULTILINE)

    command = settings("ExecStart")[0].split()
    unit = tmp_path / "hubbub.service"
    unit.write_text(UNIT.replace(command[0], str(BINARY)))
    run("systemd-analyze", "verify", "--recursive-errors=no", unit)

    (state := tmp_path / "state").mkdir()
    node = Container(
        hostname="machine",
        address=network.new_address(),
        user=61184,
        command=command,
        environment=assignments(settings("Environment")),
        mounts=[Mount(state, f"/var/lib/{settings('StateDirectory')[0]}", False)],
        log=tmp_path / "log",
    )
    cleanup.callback(node.stop, signal.SIGKILL)
    eventually("it is ready", lambda: "is ready" in node.log.read_text())
    run(*node.entrance(), "hubbub", "send", "hello")
    assert node.stop(signal.SIGTERM) == 0


def test_the_linters_accept_the_chart_the_workflow_and_the_scripts() -> None:
    run("helm", "lint", "--strict", CHART)
    run("actionlint", ROOT / ".github/workflows/release.yaml")
    run("shellcheck", ROOT / "tests/deploy/run")


def test_the_chart_the_image_and_the_workflow_have_the_versions_of_the_code() -> None:
    package = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]
    chart = run("helm", "show", "chart", CHART).splitlines()
    assert {f"version: {package['version']}", f"appVersion: {package['version']}"} <= set(chart)
    assert f"rust:{package['rust-version']}-" in DOCKERFILE
    workflow = (ROOT / ".github/workflows/release.yaml").read_text()
    assert f'RUSTUP_TOOLCHAIN: "{package["rust-version"]}"' in workflow
