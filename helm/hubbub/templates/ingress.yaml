{{- if .Values.ingress.enabled }}
{{- $nginx := dict
  "proxy-read-timeout" "3600"
  "proxy-send-timeout" "3600"
  "proxy-body-size" "0"
  "proxy-buffering" "off"
  "proxy-request-buffering" "off"
  "backend-protocol" (include "hubbub.scheme" . | upper)
}}
{{- $annotations := dict }}
{{- range $key, $value := $nginx }}
{{- $_ := set $annotations (print "nginx.ingress.kubernetes.io/" $key) $value }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "hubbub.name" . }}
  labels:
    {{- include "hubbub.labels" . | nindent 4 }}
  # Waits, event streams, files and backups are long and large, and the node bounds them itself.
  annotations:
    {{- .Values.ingress.annotations | default dict | mergeOverwrite $annotations | toYaml | nindent 4 }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls:
    - hosts: [{{ quote $.Values.ingress.host }}]
      secretName: {{ quote . }}
  {{- end }}
  rules:
    - host: {{ quote .Values.ingress.host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "hubbub.name" . }}
                port: {name: http}
{{- end }}
