"""Turns a pod, as the API server holds it, into a container. What it cannot honour is an error."""

import base64
import re
from pathlib import Path

import network
from container import Container, Mount
from control_plane import ZONE_LABEL, Api
from programs import Json


def start_container(api: Api, pod: Json, folder: Path) -> Container:
    (container,) = pod["spec"]["containers"]
    name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
    address = network.new_address()
    environment = _environment(api, pod, address)
    resolver = folder / "resolv.conf"
    resolver.write_text(
        f"search {namespace}.svc.cluster.local svc.cluster.local cluster.local\n"
        f"nameserver {network.GATEWAY}\noptions ndots:5\n"
    )
    hosts = folder / "hosts"
    hosts.write_text(f"127.0.0.1 localhost\n{address} {name}\n")
    mounts = [Mount(resolver, "/etc/resolv.conf"), Mount(hosts, "/etc/hosts")]
    volumes = {volume["name"]: volume for volume in pod["spec"].get("volumes", [])}
    for mount in container.get("volumeMounts", []):
        source = _volume(api, namespace, volumes[mount["name"]], folder)
        mounts.append(Mount(source, mount["mountPath"], mount.get("readOnly", False)))
    return Container(
        hostname=name,
        address=address,
        user=pod["spec"]["securityContext"]["runAsUser"],
        command=[expand(word, environment) for word in container["command"] + container["args"]],
        environment=environment,
        mounts=mounts,
        log=folder / "log",
    )


def expand(text: str, variables: dict[str, str]) -> str:
    """Kubernetes replaces $(NAME) if it knows the name, and $$ by $."""
    return re.sub(
        r"\$\$|\$\((\w+)\)",
        lambda found: variables.get(found[1], found[0]) if found[1] else "$",
        text,
    )


def secret(api: Api, namespace: str, name: str) -> dict[str, str]:
    data = api.call("GET", f"/api/v1/namespaces/{namespace}/secrets/{name}")["data"]
    return {key: base64.b64decode(value).decode() for key, value in data.items()}


def _environment(api: Api, pod: Json, address: str) -> dict[str, str]:
    metadata = pod["metadata"]
    fields = {
        "metadata.name": metadata["name"],
        f"metadata.labels['{ZONE_LABEL}']": metadata["labels"].get(ZONE_LABEL, ""),
        "status.podIP": address,
    }
    variables: dict[str, str] = {}
    for entry in pod["spec"]["containers"][0]["env"]:
        match entry.get("valueFrom"):
            case None:
                value = expand(entry.get("value", ""), variables)
            case {"fieldRef": {"fieldPath": path}}:
                value = fields[path]
            case {"secretKeyRef": {"name": name, "key": key}}:
                value = secret(api, metadata["namespace"], name)[key]
            case source:
                raise NotImplementedError(source)
        variables[entry["name"]] = value
    return variables


def _volume(api: Api, namespace: str, volume: Json, folder: Path) -> Path:
    match volume:
        case {"persistentVolumeClaim": {"claimName": name}}:
            claim = api.call("GET", f"/api/v1/namespaces/{namespace}/persistentvolumeclaims/{name}")
            bound = api.call("GET", f"/api/v1/persistentvolumes/{claim['spec']['volumeName']}")
            return Path(bound["spec"]["hostPath"]["path"])
        case {"secret": {"secretName": name} as source}:
            files, path = secret(api, namespace, name), folder / str(volume["name"])
            path.mkdir()
            for item in source.get("items") or [{"key": key, "path": key} for key in files]:
                (path / item["path"]).write_text(files[item["key"]])
            return path
    raise NotImplementedError(volume)
