{{/* What the nodes' and the jobs' pods share. */}}
{{- define "hubbub.pod" -}}
automountServiceAccountToken: false
# Kubernetes would otherwise set HUBBUB_* variables of its own for a Service named hubbub.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
  {{- with .Values.podSecurityContext }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $key, $value := pick .Values "nodeSelector" "tolerations" "priorityClassName" }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "hubbub.container" -}}
image: {{ print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
command: [hubbub]
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}

{{/* For a container that runs one client command. */}}
{{- define "hubbub.clientResources" -}}
requests:
  cpu: 50m
  memory: 64Mi
limits:
  memory: 512Mi
{{- end }}

{{/* The authority that the chart's clients trust, without the nodes' private key. */}}
{{- define "hubbub.caVolume" -}}
{{- if and .Values.tls.existingSecret .Values.tls.caKey -}}
- name: ca
  secret:
    secretName: {{ quote .Values.tls.existingSecret }}
    items:
      - {key: {{ quote .Values.tls.caKey }}, path: ca.crt}
{{- end }}
{{- end }}

{{- define "hubbub.caMount" -}}
{{- if include "hubbub.caVolume" . -}}
- {name: ca, mountPath: /ca, readOnly: true}
{{- end }}
{{- end }}

{{/* Takes a volume's `size` and `className`. */}}
{{- define "hubbub.claimSpec" -}}
accessModes: [ReadWriteOnce]
resources:
  requests:
    storage: {{ quote .size }}
{{- with .className }}
storageClassName: {{ quote . }}
{{- end }}
{{- end }}
