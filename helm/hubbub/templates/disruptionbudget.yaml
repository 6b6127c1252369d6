apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "hubbub.name" . }}
  labels:
    {{- include "hubbub.labels" . | nindent 4 }}
spec:
  # A shard has three replicas, however many nodes there are.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "hubbub.nodeLabels" . | nindent 6 }}
