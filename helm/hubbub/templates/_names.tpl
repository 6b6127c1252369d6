{{/* Short enough for the longest suffix, within the 52 characters of a CronJob's name. */}}
{{- define "hubbub.name" -}}
{{- $name := contains "hubbub" .Release.Name | ternary .Release.Name (print .Release.Name "-hubbub") -}}
{{- .Values.fullnameOverride | default $name | replace "." "-" | trunc 44 | trimSuffix "-" -}}
{{- end }}

{{- define "hubbub.peers" -}}
{{ include "hubbub.name" . }}-peers
{{- end }}

{{- define "hubbub.clusterSecret" -}}
{{ .Values.clusterSecret.existingSecret | default (print (include "hubbub.name" .) "-cluster") }}
{{- end }}

{{- define "hubbub.adminSecret" -}}
{{ .Values.adminToken.existingSecret | default (print (include "hubbub.name" .) "-admin") }}
{{- end }}

{{- define "hubbub.backupClaim" -}}
{{ .Values.backup.existingClaim | default (print (include "hubbub.name" .) "-backup") }}
{{- end }}

{{- define "hubbub.scheme" -}}
{{ empty .Values.tls.existingSecret | ternary "http" "https" }}
{{- end }}

{{- define "hubbub.serviceUrl" -}}
{{ include "hubbub.scheme" . }}://{{ include "hubbub.name" . }}.{{ .Release.Namespace }}.svc:{{ .Values.service.port }}
{{- end }}

{{/* Not empty if the metrics port is open. */}}
{{- define "hubbub.hasMetrics" -}}
{{ if or .Values.metrics.enabled .Values.metrics.podMonitor.enabled }}true{{ end }}
{{- end }}

{{/* Selects every pod of the release. */}}
{{- define "hubbub.releaseLabels" -}}
app.kubernetes.io/name: hubbub
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Selects the nodes, and not the jobs. */}}
{{- define "hubbub.nodeLabels" -}}
{{ include "hubbub.releaseLabels" . }}
app.kubernetes.io/component: node
{{- end }}

{{- define "hubbub.labels" -}}
{{ include "hubbub.releaseLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ print .Chart.Name "-" .Chart.Version | replace "+" "_" }}
{{- end }}
