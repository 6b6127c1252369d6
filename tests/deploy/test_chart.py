"""What the chart puts into a real API server, and what it refuses. No pod runs here."""

import pytest

from control_plane import ZONE_LABEL, ZONES, Api
from pod_spec import expand
from programs import Failed, Json, eventually, run
from release import CHART, Release

SECRETS = ["hubbub-admin", "hubbub-cluster"]
EVERYTHING: Json = {
    "image": {"pullSecrets": ["registry"]},
    "settings": {"HUBBUB_FILE_BYTES_MAX": 2_000_000_000, "ODD": 'a: "b"\n$(POD_NAME) $$ {{ c }}'},
    "extraEnv": [{"name": "OTEL_RESOURCE_ATTRIBUTES", "value": "pod=$(POD_NAME)"}],
    "allowedHosts": ["other.example"],
    "service": {"type": "LoadBalancer", "port": 443, "annotations": {"a": "b"}},
    "tls": {"existingSecret": "tls"},
    "ingress": {"enabled": True, "host": "bus.example", "tlsSecret": "tls", "className": "nginx"},
    "route": {"enabled": True, "host": "route.example", "parentRefs": [{"name": "gateway"}]},
    "networkPolicy": {"enabled": True, "clients": [{"ipBlock": {"cidr": "192.0.2.0/24"}}]},
    "metrics": {"podMonitor": {"enabled": True, "labels": {"release": "prometheus"}}},
    "otlp": {"endpoint": "http://collector:4318", "protocol": "http/protobuf"},
    "model": {"volume": {"configMap": {"name": "model"}}},
    "backup": {"enabled": True},
    "podLabels": {"team": "platform"},
    "podAnnotations": {"note": "true"},
    "tolerations": [{"key": "dedicated", "operator": "Exists"}],
}


def environment(pod: Json) -> dict[str, str]:
    entries, known = pod["spec"]["containers"][0]["env"], {"POD_NAME": pod["metadata"]["name"]}
    return {entry["name"]: expand(entry["value"], known) for entry in entries if "value" in entry}


def test_the_namespace_refuses_a_pod_that_is_not_restricted(release: Release) -> None:
    with pytest.raises(Failed, match='violates PodSecurity "restricted'):
        release.kubectl("run", "plain", "--image=hubbub")


def test_with_no_values_three_pods_are_admitted_and_spread(release: Release) -> None:
    release.apply()
    pods = release.scheduled("node", 3)
    assert sorted(pod["metadata"]["labels"][ZONE_LABEL] for pod in pods) == ZONES
    (container,) = pods[0]["spec"]["containers"]
    assert container["securityContext"]["readOnlyRootFilesystem"]
    assert container["readinessProbe"]["httpGet"]["path"] == "/readyz/caught-up"

    def guarded() -> Json | None:
        status: Json = release.get("poddisruptionbudgets/hubbub", "policy")["status"]
        return status if status["expectedPods"] == 3 else None

    assert eventually("the disruption budget covers them", guarded)["desiredHealthy"] == 2


def test_generated_secrets_outlive_an_upgrade_and_an_uninstall(release: Release) -> None:
    notes = release.apply()
    first = [release.secret(name) for name in SECRETS]
    values = {value for secret in first for value in secret.values()}
    assert [len(value) for value in values] == [48, 48]
    shown = notes + release.kubectl("get", "statefulset", "hubbub", "--output=json")
    assert not any(value in shown for value in values)

    release.apply(settings={"HUBBUB_LOG": "debug"})
    assert [release.secret(name) for name in SECRETS] == first
    release.helm("uninstall", "hubbub")
    release.apply()
    assert [release.secret(name) for name in SECRETS] == first


def test_existing_secrets_take_the_place_of_generated_ones(release: Release) -> None:
    release.apply(
        clusterSecret={"existingSecret": "mine", "key": "a"},
        adminToken={"existingSecret": "mine", "key": "b"},
    )
    entries = release.scheduled("node", 3)[0]["spec"]["containers"][0]["env"]
    sources = {entry["name"]: entry.get("valueFrom", {}).get("secretKeyRef") for entry in entries}
    assert sources["HUBBUB_CLUSTER_SECRET"] == {"name": "mine", "key": "a"}
    assert sources["HUBBUB_ADMIN_TOKEN"] == {"name": "mine", "key": "b"}
    assert not any(release.get(f"secrets/{name}") for name in SECRETS)


def test_with_every_option_the_pods_are_admitted_and_the_parts_agree(release: Release) -> None:
    declare(release.api, "HTTPRoute", "gateway.networking.k8s.io")
    declare(release.api, "PodMonitor", "monitoring.coreos.com")
    release.apply(**EVERYTHING)
    release.kubectl("create", "job", "now", "--from=cronjob/hubbub-backup")
    node, (backup,) = release.scheduled("node", 3)[0], release.scheduled("backup", 1)

    variables = environment(node)
    assert variables["HUBBUB_FILE_BYTES_MAX"] == "2000000000"
    assert variables["ODD"] == EVERYTHING["settings"]["ODD"]
    assert variables["OTEL_RESOURCE_ATTRIBUTES"] == "pod=hubbub-0"
    assert "HUBBUB_BEHIND_TLS_PROXY" not in variables
    hosts = {"hubbub", "bus.example", "route.example", "other.example"}
    assert hosts <= set(variables["HUBBUB_ALLOWED_HOSTS"].split(","))

    def selects(selector: Json, pod: Json) -> bool:
        return bool(selector["matchLabels"].items() <= pod["metadata"]["labels"].items())

    ports = {port["name"]: port["containerPort"] for port in node["spec"]["containers"][0]["ports"]}
    policy = release.get("networkpolicies/hubbub", "networking.k8s.io")["spec"]
    peers = {rule["ports"][0]["port"]: rule.get("from") for rule in policy["ingress"]}
    assert selects(policy["podSelector"], node)
    assert peers.keys() == set(ports.values())
    assert selects(peers[ports["http"]][0]["podSelector"], backup)
    assert selects(peers[ports["cluster"]][0]["podSelector"], node)
    assert not selects(peers[ports["cluster"]][0]["podSelector"], backup)

    monitor = release.get("podmonitors/hubbub", "monitoring.coreos.com")["spec"]
    assert selects(monitor["selector"], node)
    port = ports[monitor["podMetricsEndpoints"][0]["port"]]
    assert variables["HUBBUB_METRICS_LISTEN"].endswith(f":{port}")
    (rule,) = release.get("httproutes/hubbub", "gateway.networking.k8s.io")["spec"]["rules"]
    assert rule["backendRefs"] == [{"name": "hubbub", "port": 443}]
    annotations = release.get("ingresses/hubbub", "networking.k8s.io")["metadata"]["annotations"]
    assert annotations["nginx.ingress.kubernetes.io/backend-protocol"] == "HTTPS"


def declare(api: Api, kind: str, group: str) -> None:
    """Makes a kind known, with no schema."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    annotations = {"api-approved.kubernetes.io": "unapproved, for a test"}
    body = {"metadata": {"name": f"{plural}.{group}", "annotations": annotations}, "spec": spec}
    api.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", body)
    eventually(f"{kind} is served", lambda: api.call("GET", f"/apis/{group}/v1"))


def test_growing_onto_an_earlier_volume_is_refused(release: Release) -> None:
    release.apply(replicaCount=4)
    release.scheduled("node", 4)
    release.apply()
    with pytest.raises(Failed, match="delete pvc data-hubbub-3"):
        release.apply(replicaCount=4)


def test_nodes_do_not_start_before_a_restore_has_succeeded(release: Release) -> None:
    release.apply(backup={"enabled": True}, restore={"file": "backup.hubbub"})
    release.scheduled("restore", 1)
    with pytest.raises(Failed, match="The restore has not succeeded"):
        release.apply(backup={"enabled": True})
    assert not release.get("statefulsets/hubbub", "apps")


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ("replicas=5", "replicas"),
        ("replicaCount=0", "replicaCount"),
        ("replicaCount=null", "replicaCount"),
        ("storage.size=10", "storage/size"),
        ("otlp.endpoint=collector:4317", "otlp/endpoint"),
        ("ingress.enabled=true", "ingress/host"),
        ("ingress.enabled=true,ingress.host=bus.example", "ingress.tlsSecret"),
        ("service.type=NodePort", "tls.existingSecret"),
        ("settings.HUBBUB_SEEDS=elsewhere", "HUBBUB_SEEDS is set by the chart"),
        ("extraEnv[0].name=HUBBUB_LISTEN", "HUBBUB_LISTEN is set by the chart"),
    ],
)
def test_a_wrong_value_is_refused_by_name(values: str, named: str) -> None:
    with pytest.raises(Failed, match=named):
        run("helm", "template", CHART, "--set", values)
