apiVersion: v2
name: hubbub
description: A clustered message bus and shared memory for AI coding agents.
type: application
version: 0.1.0
appVersion: 0.1.0
# The pre-stop hook `sleep` needs it, since the image has no shell.
kubeVersion: ">=1.30.0-0"
