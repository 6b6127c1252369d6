"""What an operator does with helm and kubectl, in a namespace that enforces `restricted`."""

import itertools
import json

import pod_spec
from control_plane import Api
from programs import ROOT, Json, eventually, run

CHART = ROOT / "helm/hubbub"
_numbers = itertools.count()


class Release:
    """It is named hubbub, as in the docs."""

    def __init__(self, api: Api) -> None:
        self.api, self.namespace = api, f"team-{next(_numbers)}"
        labels = {
            f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ["enforce", "warn"]
        }
        metadata = {"name": self.namespace, "labels": labels}
        api.call("POST", "/api/v1/namespaces", {"metadata": metadata})
        # Pods are refused until it exists.
        eventually("there is a service account", lambda: self.get("serviceaccounts/default"))

    def helm(self, *arguments: object, stdin: str = "") -> str:
        return run("helm", "--namespace", self.namespace, *arguments, stdin=stdin)

    def kubectl(self, *arguments: object, stdin: str = "") -> str:
        return run("kubectl", "--namespace", self.namespace, *arguments, stdin=stdin)

    def apply(self, **values: object) -> str:
        """Installs or upgrades, and gives the notes."""
        command = ["upgrade", "--install", "hubbub", CHART, "--reset-values", "--values", "-"]
        return self.helm(*command, stdin=json.dumps(values)).partition("NOTES:")[2]

    def path(self, resource: str, group: str = "") -> str:
        root = f"/apis/{group}/v1" if group else "/api/v1"
        return f"{root}/namespaces/{self.namespace}/{resource}"

    def get(self, resource: str, group: str = "") -> Json:
        return self.api.call("GET", self.path(resource, group))

    def secret(self, name: str) -> dict[str, str]:
        return pod_spec.secret(self.api, self.namespace, name)

    def add_secret(self, name: str, data: dict[str, str]) -> None:
        self.api.call(
            "POST", self.path("secrets"), {"metadata": {"name": name}, "stringData": data}
        )

    def scheduled(self, component: str, count: int) -> list[Json]:
        """Waits until that many pods are admitted and have a machine."""

        def look() -> list[Json] | None:
            query = f"pods?labelSelector=app.kubernetes.io/component={component}"
            pods = [pod for pod in self.get(query)["items"] if "nodeName" in pod["spec"]]
            return pods if len(pods) == count else None

        return eventually(f"{count} pods of {component} are scheduled", look)
