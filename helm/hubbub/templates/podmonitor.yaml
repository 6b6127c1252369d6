{{- if .Values.metrics.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "hubbub.name" . }}
  labels:
    {{- .Values.metrics.podMonitor.labels | default dict | merge (include "hubbub.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "hubbub.nodeLabels" . | nindent 6 }}
  podMetricsEndpoints:
    - {port: metrics, path: /metrics}
{{- end }}
