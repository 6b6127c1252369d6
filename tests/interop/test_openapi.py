"""Schemathesis makes requests from the OpenAPI document, and holds each answer against it."""

import subprocess
import sys
from pathlib import Path

import httpx2

from conftest import TOKEN

# The node takes sloppy arguments and refuses more than a schema can say, so neither of the two
# checks on what it accepts applies.
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "unsupported_method",
    "ignored_auth",
]
# A stream has no end, and the other two would take away what the rest is tried on.
LEFT_OUT = ["follow_events", "project_delete", "token_revoke"]


def test_every_route_answers_as_its_document_says(start_node, tmp_path):
    url = start_node("--wait-ms-max=1")
    authorization = f"Bearer {TOKEN}"
    with httpx2.Client(headers={"Authorization": authorization}, trust_env=False) as http:
        task = {"body": "0", "act": "ask", "tags_add": ["0"], "subject_ref": "0"}
        http.post(f"{url}/api/messages", json=task).raise_for_status()
    # Without a project, a call would be refused as soon as the run has created a second one.
    token = httpx2.post(
        f"{url}/api/tools/token_create",
        headers={"Authorization": authorization},
        json={"projects": ["default"]},
        trust_env=False,
    ).json()["token"]
    for bearer, selection in [(token, "--exclude-name-regex"), (TOKEN, "--include-name-regex")]:
        config = tmp_path / "schemathesis.toml"
        config.write_text(f'headers = {{ Authorization = "Bearer {bearer}" }}')
        run = subprocess.run(
            [
                *(Path(sys.executable).with_name("schemathesis"), f"--config-file={config}", "run"),
                *(f"{url}/api/openapi.json", f"--checks={','.join(CHECKS)}"),
                *(f"--exclude-operation-id={name}" for name in LEFT_OUT),
                *(selection, "project_create|cluster_|backup|token_|system_"),
                *("--phases=fuzzing", "--max-examples=15", "--generation-deterministic"),
                "--suppress-health-check=all",
            ],
            cwd=tmp_path,
            env={"HOME": str(tmp_path)},
            capture_output=True,
            text=True,
            check=False,
        )
        assert run.returncode == 0, run.stdout + run.stderr
