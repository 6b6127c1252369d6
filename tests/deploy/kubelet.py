"""Stands in for the kubelet: starts a namespace's pods, probes them, reports, and stops them.

Where a kubelet would restart or kill a container, this one fails the test.
"""

import signal
import tempfile
import threading
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import urllib3

from container import Container
from control_plane import Api
from pod_spec import start_container
from programs import POLL_S, Json, Task


@dataclass
class Probe:
    spec: Json
    url: str
    due: float = 0
    failures: int = 0
    has_passed: bool = False

    def run_if_due(self) -> None:
        if time.monotonic() < self.due:
            return
        self.due = time.monotonic() + self.spec["periodSeconds"]
        try:
            # A kubelet does not check certificates either.
            with urllib3.PoolManager(cert_reqs="CERT_NONE", retries=False) as pool:
                status = pool.request("GET", self.url, timeout=self.spec["timeoutSeconds"]).status
        except urllib3.exceptions.HTTPError:
            status = 0
        self.failures = 0 if 200 <= status < 400 else self.failures + 1
        self.has_passed |= not self.failures

    def has_failed(self) -> bool:
        return bool(self.failures >= self.spec["failureThreshold"])


class Pod:
    def __init__(self, api: Api, path: str, pod: Json, folder: Path) -> None:
        self.api, self.path, self.pod = api, path, pod
        self.name: str = pod["metadata"]["name"]
        self.spec: Json = pod["spec"]["containers"][0]
        self.container: Container = start_container(api, pod, folder)
        self.is_deleted = self.is_lost = False
        self.task = Task(self._live)

    def lose(self) -> None:
        """Ends it as a power cut would."""
        self.is_lost = True
        self.container.stop(signal.SIGKILL)

    def _live(self) -> None:
        startup, liveness, readiness = map(self._probe, ["startup", "liveness", "readiness"])
        reported = None
        while not self.is_deleted and self.container.process.poll() is None:
            is_ready = True
            if startup and liveness and readiness:
                for probe in [liveness, readiness] if startup.has_passed else [startup]:
                    probe.run_if_due()
                assert not startup.has_failed(), f"{self.name} failed its startup probe"
                assert not liveness.has_failed(), f"{self.name} failed its liveness probe"
                is_ready = readiness.has_passed and not readiness.has_failed()
            if is_ready != reported:
                self._report("Running", is_ready)
                reported = is_ready
            time.sleep(POLL_S)
        if self.pod["spec"]["restartPolicy"] == "Never":
            self._report("Failed" if self.container.stop(signal.SIGTERM) else "Succeeded", False)
        elif not self.is_lost:
            assert self.is_deleted, f"{self.name} ended by itself"
            self._stop()

    def _stop(self) -> None:
        hook = self.spec.get("lifecycle", {}).get("preStop")
        delay_s = hook["sleep"]["seconds"] if hook else 0
        time.sleep(delay_s)
        grace_s = self.pod["spec"]["terminationGracePeriodSeconds"] - delay_s
        code = self.container.stop(signal.SIGTERM, grace_s)
        assert code == 0 or self.is_lost, f"{self.name} stopped with code {code}"

    def _probe(self, kind: str) -> Probe | None:
        if not (spec := self.spec.get(f"{kind}Probe")):
            return None
        get = spec["httpGet"]
        port = {port["name"]: port["containerPort"] for port in self.spec["ports"]}[get["port"]]
        return Probe(spec, f"{get['scheme']}://{self.container.address}:{port}{get['path']}")

    def _report(self, phase: str, is_ready: bool) -> None:
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        ready = {"type": "Ready", "status": str(is_ready), "lastTransitionTime": now}
        status = {"phase": phase, "podIP": self.container.address, "conditions": [ready]}
        self.api.call("PATCH", f"{self.path}/{self.name}/status", {"status": status})


class Kubelet:
    def __init__(self, api: Api, namespace: str, folder: Path) -> None:
        warnings.simplefilter("ignore", urllib3.exceptions.InsecureRequestWarning)
        self.api, self.folder = api, folder
        self.path = f"/api/v1/namespaces/{namespace}/pods"
        # Every pod that has run, by uid, from the oldest.
        self.history: dict[str, Pod] = {}
        # The names of pods that may not start.
        self.held: set[str] = set()
        self.closing = threading.Event()
        self.task = Task(self._follow)

    def pod(self, name: str) -> Pod:
        """The latest of that name."""
        return [pod for pod in list(self.history.values()) if pod.name == name][-1]

    def cut_power(self, *names: str) -> None:
        """Their successors wait until the names leave `held`."""
        self.held.update(names)
        for name in names:
            self.pod(name).lose()
        for name in names:
            self.api.call("DELETE", f"{self.path}/{name}?gracePeriodSeconds=0")

    def close(self) -> None:
        self.closing.set()
        self.task.join()
        for pod in self.history.values():
            pod.lose()
            pod.task.join()
            print(f"--- {pod.name} at {pod.container.address}\n{pod.container.log.read_text()}")
        self.task.check()

    def _follow(self) -> None:
        while not self.closing.wait(POLL_S):
            for pod in self.api.items(self.path):
                self._tend(pod)
            for ran in self.history.values():
                ran.task.check()

    def _tend(self, pod: Json) -> None:
        name, uid = pod["metadata"]["name"], pod["metadata"]["uid"]
        ran = self.history.get(uid)
        if "deletionTimestamp" in pod["metadata"]:
            if ran:
                ran.is_deleted = True
            if pod["metadata"]["deletionGracePeriodSeconds"] and not (ran and ran.task.is_alive()):
                self.api.call("DELETE", f"{self.path}/{name}?gracePeriodSeconds=0")
        elif not ran and "nodeName" in pod["spec"] and name not in self.held:
            folder = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=self.folder))
            self.history[uid] = Pod(self.api, self.path, pod, folder)
