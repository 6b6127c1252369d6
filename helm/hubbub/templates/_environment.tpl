{{/* Quotes a value so that it arrives as typed. Kubernetes would expand $(NAME) and $$ in it. */}}
{{- define "hubbub.literal" -}}
{{ replace "$" "$$" . | quote }}
{{- end }}

{{/* Below the volume's root, which may hold lost+found, while a restore needs an empty folder. */}}
{{- define "hubbub.dataEnv" -}}
- {name: HUBBUB_DATA_DIR, value: /data/node}
{{- end }}

{{- define "hubbub.adminTokenSource" -}}
secretKeyRef: {name: {{ include "hubbub.adminSecret" . | quote }}, key: {{ quote .Values.adminToken.key }}}
{{- end }}

{{/* Lets the command line in a container act as the admin. */}}
{{- define "hubbub.adminEnv" -}}
- name: HUBBUB_TOKEN
  valueFrom:
    {{- include "hubbub.adminTokenSource" . | nindent 4 }}
{{- if include "hubbub.caVolume" . }}
- {name: HUBBUB_CA_FILE, value: /ca/ca.crt}
{{- end }}
{{- end }}

{{- define "hubbub.urlEnv" -}}
- {name: HUBBUB_URL, value: {{ include "hubbub.serviceUrl" . | quote }}}
{{- end }}

{{- define "hubbub.allowedHosts" -}}
{{- $hosts := list }}
{{- $namespace := .Release.Namespace }}
{{- range $service := list (include "hubbub.name" .) (print "$(POD_NAME)." (include "hubbub.peers" .)) }}
{{- $hosts = append $hosts $service }}
{{- range list "" ".svc" (print ".svc." $.Values.clusterDomain) }}
{{- $hosts = append $hosts (print $service "." $namespace .) }}
{{- end }}
{{- end }}
{{- range list .Values.ingress .Values.route }}
{{- if .enabled }}{{ $hosts = append $hosts .host }}{{ end }}
{{- end }}
{{- .Values.allowedHosts | default list | concat $hosts | uniq | join "," }}
{{- end }}

{{/* Only the first three pods are seeds, so that adding more restarts none. */}}
{{- define "hubbub.clusterEnv" -}}
{{- $seeds := list }}
{{- range until (min 3 .Values.replicaCount | int) }}
{{- $pod := printf "%s-%d" (include "hubbub.name" $) . }}
{{- $seeds = append $seeds (list $pod (include "hubbub.peers" $) $.Release.Namespace "svc" $.Values.clusterDomain | join ".") }}
{{- end -}}
- {name: HUBBUB_SEEDS, value: {{ join "," $seeds | quote }}}
- {name: HUBBUB_BOOTSTRAP_SIZE, value: {{ len $seeds | quote }}}
- {name: HUBBUB_NODE_NAME, value: $(POD_NAME)}
- {name: HUBBUB_CLUSTER_LISTEN, value: "{{ .Values.listenAddress }}:7802"}
# A new pod tells the others its address at once, while DNS may give the old one for half a minute.
- name: HUBBUB_ADVERTISE
  valueFrom:
    fieldRef: {fieldPath: status.podIP}
# Blank, and so not set, where Kubernetes does not copy this label from the machine to the pod.
- name: HUBBUB_ZONE
  valueFrom:
    fieldRef: {fieldPath: "metadata.labels['topology.kubernetes.io/zone']"}
- name: HUBBUB_CLUSTER_SECRET
  valueFrom:
    secretKeyRef: {name: {{ include "hubbub.clusterSecret" . | quote }}, key: {{ quote .Values.clusterSecret.key }}}
- {name: HUBBUB_STOP_WAIT, value: "{{ int .Values.stop.waitSeconds }}s"}
{{- end }}

{{/* All that the chart itself sets on a node. */}}
{{- define "hubbub.nodeEnv" -}}
- name: POD_NAME
  valueFrom:
    fieldRef: {fieldPath: metadata.name}
{{ include "hubbub.dataEnv" . }}
- {name: HUBBUB_LISTEN, value: "{{ .Values.listenAddress }}:7801"}
- {name: HUBBUB_ALLOWED_HOSTS, value: {{ include "hubbub.allowedHosts" . | quote }}}
{{ include "hubbub.clusterEnv" . }}
- name: HUBBUB_ADMIN_TOKEN
  valueFrom:
    {{- include "hubbub.adminTokenSource" . | nindent 4 }}
{{ include "hubbub.adminEnv" . }}
{{- if .Values.tls.existingSecret }}
- {name: HUBBUB_TLS_CERT, value: /tls/tls.crt}
- {name: HUBBUB_TLS_KEY, value: /tls/tls.key}
# The certificate names the Service, and not localhost.
{{ include "hubbub.urlEnv" . }}
{{- else }}
- {name: HUBBUB_BEHIND_TLS_PROXY, value: "true"}
{{- end }}
{{- if include "hubbub.hasMetrics" . }}
- {name: HUBBUB_METRICS_LISTEN, value: "{{ .Values.listenAddress }}:9464"}
{{- end }}
{{- if .Values.model.volume }}
- {name: HUBBUB_EMBEDDING_MODEL, value: /model}
{{- end }}
{{- if .Values.otlp.endpoint }}
- {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ include "hubbub.literal" .Values.otlp.endpoint }}}
- {name: OTEL_EXPORTER_OTLP_PROTOCOL, value: {{ quote .Values.otlp.protocol }}}
- {name: OTEL_TRACES_SAMPLER, value: parentbased_traceidratio}
- {name: OTEL_TRACES_SAMPLER_ARG, value: {{ quote .Values.otlp.sampleRatio }}}
{{- if not (include "hubbub.operatorNames" . | splitList " " | has "OTEL_RESOURCE_ATTRIBUTES") }}
- {name: OTEL_RESOURCE_ATTRIBUTES, value: "k8s.namespace.name={{ .Release.Namespace }},k8s.pod.name=$(POD_NAME)"}
{{- end }}
{{- end }}
{{- end }}

{{- define "hubbub.operatorEnv" -}}
{{- range $name, $value := .Values.settings }}
{{- /* toJson, because a large number would print as 1e+06. */}}
- {name: {{ quote $name }}, value: {{ kindIs "string" $value | ternary $value (toJson $value) | include "hubbub.literal" }}}
{{- end }}
{{- with .Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "hubbub.operatorNames" -}}
{{ range include "hubbub.operatorEnv" . | fromYamlArray }}{{ .name }} {{ end }}
{{- end }}
