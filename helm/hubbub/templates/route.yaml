{{- if .Values.route.enabled }}
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: {{ include "hubbub.name" . }}
  labels:
    {{- include "hubbub.labels" . | nindent 4 }}
spec:
  parentRefs:
    {{- toYaml .Values.route.parentRefs | nindent 4 }}
  hostnames: [{{ quote .Values.route.host }}]
  rules:
    - backendRefs:
        - {name: {{ include "hubbub.name" . }}, port: {{ .Values.service.port }}}
      # The node's own limit for an upload. Gateways default to less than one wait.
      timeouts:
        request: 1h
{{- end }}
