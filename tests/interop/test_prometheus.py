"""A real Prometheus scrapes three nodes, and is asked what the dashboard and the alerts ask."""

import json
import re
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx2
import pytest

from conftest import TOKEN

ROOT = Path(__file__).parents[2]
ALERTS = ROOT / "deploy/prometheus/alerts.yml"
CASES = Path(__file__).with_name("alert-cases.yml")
MANUAL = (ROOT / "docs/observability.md").read_text()
PANELS = json.loads((ROOT / "deploy/grafana/hubbub.json").read_text())["panels"]
GRAFANA_VARIABLES = {"$job": "hubbub", "$instance": ".*", "$__rate_interval": "1m"}
SELECTOR = r"(?:hubbub|otel)_\w+(?:\{[^}]*\})?"
PATIENCE_S = 60


def promtool(*arguments, given=None):
    run = subprocess.run(["promtool", *arguments], input=given, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


def free_addresses(count):
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{probe.getsockname()[1]}" for probe in probes]


@pytest.fixture
def http():
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with httpx2.Client(headers=headers, trust_env=False, timeout=PATIENCE_S) as client:
        yield client


@pytest.fixture
def nodes(start_node, tmp_path):
    """Their collector never answers and their queue is short, so they lose spans."""
    with socket.create_server(("127.0.0.1", 0)) as collector, ThreadPoolExecutor() as pool:
        peers = free_addresses(3)

        def start(peer):
            return start_node(
                *(f"--data-dir={tmp_path / peer}", f"--cluster-listen={peer}"),
                *(f"--seeds={','.join(peers)}", "--bootstrap-size=3"),
                HUBBUB_CLUSTER_SECRET="the-cluster-secret-of-a-test",
                OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=f"http://127.0.0.1:{collector.getsockname()[1]}",
                OTEL_BSP_MAX_QUEUE_SIZE="1",
            )

        yield list(pool.map(start, peers))


@pytest.fixture
def prometheus(nodes, tmp_path):
    job = {
        "job_name": "hubbub",
        "scrape_interval": "500ms",
        "authorization": {"credentials": TOKEN},
        "static_configs": [{"targets": [url.removeprefix("http://") for url in nodes]}],
    }
    config, [address] = tmp_path / "prometheus.yml", free_addresses(1)
    config.write_text(json.dumps({"rule_files": [str(ALERTS)], "scrape_configs": [job]}))
    options = [f"--config.file={config}", f"--web.listen-address={address}"]
    with subprocess.Popen(["prometheus", *options, f"--storage.tsdb.path={tmp_path}/tsdb"]) as run:
        yield f"http://{address}/api/v1"
        run.kill()


def test_each_alert_is_quiet_until_its_cause_has_lasted():
    promtool("check", "rules", "--lint-fatal", ALERTS)
    promtool("test", "rules", CASES)
    alerts = re.findall(r"- alert: (\w+)", ALERTS.read_text())
    assert set(re.findall(r"alertname: (\w+)", CASES.read_text())) == set(alerts)
    assert re.findall(r"^\| `(Hubbub\w+)`", MANUAL, re.MULTILINE) == alerts


def test_the_dashboard_and_the_alerts_find_their_series(nodes, prometheus, http):
    def call(tool, **arguments):
        return http.post(f"{nodes[0]}/api/tools/{tool}", json=arguments).raise_for_status().json()

    def labels_of(query):
        for name, value in GRAFANA_VARIABLES.items():
            query = query.replace(name, value)
        reply = http.get(f"{prometheus}/query", params={"query": query})
        assert reply.status_code != 400, reply.text
        return [set(it["metric"]) for it in reply.raise_for_status().json()["data"]["result"]]

    # Each query, with the labels that its results must have.
    unanswered = {
        target["expr"]: set(re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))
        for panel in PANELS
        for target in panel["targets"]
    }
    unanswered |= {selector: set() for selector in re.findall(SELECTOR, ALERTS.read_text())}
    call("join", agent="reader")
    deadline, cursor = time.monotonic() + PATIENCE_S, None
    with ThreadPoolExecutor() as pool:
        while unanswered and time.monotonic() < deadline:
            pull = pool.submit(call, "pull_messages", agent="reader", cursor=cursor, wait_ms=5000)
            time.sleep(0.2)
            call("send", body="hello")
            cursor = pull.result()["next_cursor"]
            # Prometheus may still be starting.
            with suppress(httpx2.HTTPError):
                for query, wanted in [*unanswered.items()]:
                    if any(wanted <= found for found in labels_of(query)):
                        del unanswered[query]
    assert not unanswered

    emitted = set()
    for url in nodes:
        scrape = http.get(f"{url}/metrics").raise_for_status().text
        promtool("check", "metrics", given=scrape)
        emitted |= set(re.findall(r"^# TYPE (\w+)", scrape, re.MULTILINE))
    assert emitted == set(re.findall(r"^\| `((?:hubbub|otel)_\w+)`", MANUAL, re.MULTILINE))
