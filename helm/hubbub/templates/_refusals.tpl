{{- define "hubbub.refuseBadValues" -}}
{{- $chosen := include "hubbub.operatorNames" . | splitList " " }}
{{- range include "hubbub.nodeEnv" . | fromYamlArray }}
{{- if has .name $chosen }}
{{- fail (printf "%s is set by the chart, so take it out of settings and extraEnv. `helm show values` lists the values that control it." .name) }}
{{- end }}
{{- end }}
{{- if not .Values.tlsElsewhere }}
{{- if and .Values.ingress.enabled (not .Values.ingress.tlsSecret) }}
{{- fail "The Ingress would carry tokens in the clear. Set ingress.tlsSecret, or tlsElsewhere=true if something in front of it provides TLS." }}
{{- end }}
{{- if and (ne .Values.service.type "ClusterIP") (not .Values.tls.existingSecret) }}
{{- fail (printf "A Service of type %s would carry tokens in the clear. Set tls.existingSecret, or tlsElsewhere=true if the load balancer provides TLS." .Values.service.type) }}
{{- end }}
{{- end }}
{{- end }}

{{/* A node that has left its cluster is never ready, so a ready pod is still a member. */}}
{{- define "hubbub.refuseDroppingMembers" -}}
{{- $name := include "hubbub.name" . }}
{{- $running := lookup "apps/v1" "StatefulSet" .Release.Namespace $name | dig "spec" "replicas" 0 | int }}
{{- $steps := list }}
{{- range untilStep (int .Values.replicaCount) $running 1 }}
{{- $pod := printf "%s-%d" $name . }}
{{- range lookup "v1" "Pod" $.Release.Namespace $pod | dig "status" "conditions" list }}
{{- if and (eq .type "Ready") (eq .status "True") }}
{{- $steps = prepend $steps (printf "  kubectl -n %s exec %s-0 -- hubbub cluster remove %s" $.Release.Namespace $name $pod) }}
{{- end }}
{{- end }}
{{- end }}
{{- if $steps }}
{{- fail (printf "replicaCount=%d would stop nodes that hold data. First move it off them, and wait until their pods are not ready:\n%s" (int .Values.replicaCount) (join "\n" $steps)) }}
{{- end }}
{{- end }}

{{/* The volume of a node that was removed cannot join again. */}}
{{- define "hubbub.refuseStaleVolumes" -}}
{{- $name := include "hubbub.name" . }}
{{- $running := lookup "apps/v1" "StatefulSet" .Release.Namespace $name | dig "spec" "replicas" 0 | int }}
{{- range untilStep $running (int .Values.replicaCount) 1 }}
{{- $pod := printf "%s-%d" $name . }}
{{- if and $running (lookup "v1" "PersistentVolumeClaim" $.Release.Namespace (print "data-" $pod)) }}
{{- fail (printf "%[2]s has a volume from an earlier time. If `hubbub cluster status` does not list %[2]s, it was removed and must start empty:\n  kubectl -n %[1]s delete pvc data-%[2]s\nIf it is listed, bring it back first:\n  kubectl -n %[1]s scale statefulset %[3]s --replicas %[4]d" $.Release.Namespace $pod $name (add1 .)) }}
{{- end }}
{{- end }}
{{- end }}

{{/* A restore starts a new cluster, which the volumes of the old one would not join. */}}
{{- define "hubbub.refuseRestoreOverData" -}}
{{- $name := include "hubbub.name" . }}
{{- $isUnderWay := lookup "batch/v1" "Job" .Release.Namespace (print $name "-restore") }}
{{- range until (int .Values.replicaCount) }}
{{- $claim := printf "data-%s-%d" $name . }}
{{- if and (not $isUnderWay) (lookup "v1" "PersistentVolumeClaim" $.Release.Namespace $claim) }}
{{- fail (printf "restore.file needs new volumes, and %s exists. Restore under another release name, or uninstall this one and delete its data claims first." $claim) }}
{{- end }}
{{- end }}
{{- end }}

{{/* Empty nodes would found a new cluster that looks like a successful restore. */}}
{{- define "hubbub.refuseUnfinishedRestore" -}}
{{- $job := lookup "batch/v1" "Job" .Release.Namespace (print (include "hubbub.name" .) "-restore") }}
{{- if and $job (not (dig "status" "succeeded" 0 $job)) }}
{{- fail (printf "The restore has not succeeded. See `kubectl -n %s logs job/%s`. To start again, uninstall and delete the first data claim." .Release.Namespace $job.metadata.name) }}
{{- end }}
{{- end }}
