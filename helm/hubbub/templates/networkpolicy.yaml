{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "hubbub.name" . }}
  labels:
    {{- include "hubbub.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "hubbub.nodeLabels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7802}]
      from:
        - podSelector:
            matchLabels:
              {{- include "hubbub.nodeLabels" . | nindent 14 }}
    - ports: [{port: 7801}]
      {{- with .Values.networkPolicy.clients }}
      from:
        - podSelector:
            matchLabels:
              {{- include "hubbub.releaseLabels" $ | nindent 14 }}
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- if include "hubbub.hasMetrics" . }}
    - ports: [{port: 9464}]
      {{- with .Values.networkPolicy.scrapers }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}
