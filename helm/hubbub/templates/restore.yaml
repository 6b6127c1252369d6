{{- if .Values.restore.file }}
{{- include "hubbub.refuseRestoreOverData" . }}
{{- $claim := printf "data-%s-0" (include "hubbub.name" .) }}
# The StatefulSet finds this claim by its name, and gives it to the first pod.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $claim }}
  labels:
    {{- include "hubbub.nodeLabels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  {{- include "hubbub.claimSpec" .Values.storage | nindent 2 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "hubbub.name" . }}-restore
  labels:
    {{- include "hubbub.labels" . | nindent 4 }}
spec:
  # A second try would find the folder no longer empty.
  backoffLimit: 0
  template:
    metadata:
      labels:
        {{- include "hubbub.releaseLabels" . | nindent 8 }}
        app.kubernetes.io/component: restore
    spec:
      {{- include "hubbub.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: restore
          {{- include "hubbub.container" . | nindent 10 }}
          args: [restore, {{ print "/backups/" .Values.restore.file | include "hubbub.literal" }}]
          env:
            {{- include "hubbub.dataEnv" . | nindent 12 }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: backups, mountPath: /backups, readOnly: true}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: {{ $claim }}}
        - name: backups
          persistentVolumeClaim: {claimName: {{ include "hubbub.backupClaim" . | quote }}}
{{- end }}
