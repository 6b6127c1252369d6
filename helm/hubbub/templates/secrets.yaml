{{- range $value, $helper := dict "clusterSecret" "hubbub.clusterSecret" "adminToken" "hubbub.adminSecret" }}
{{- $choice := get $.Values $value }}
{{- if not $choice.existingSecret }}
{{- $name := include $helper $ }}
{{- $kept := lookup "v1" "Secret" $.Release.Namespace $name | dig "data" dict }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels:
    {{- include "hubbub.labels" $ | nindent 4 }}
  annotations:
    # The volumes outlive the release, and so must what opens them.
    helm.sh/resource-policy: keep
{{- if eq $value "clusterSecret" }}
# A tool that cannot look it up then fails, where it would have split the cluster with a new one.
immutable: true
{{- end }}
data:
  {{- if $kept }}
  {{- toYaml $kept | nindent 2 }}
  {{- else }}
  {{ quote $choice.key }}: {{ randAlphaNum 48 | b64enc | quote }}
  {{- end }}
{{- end }}
{{- end }}
