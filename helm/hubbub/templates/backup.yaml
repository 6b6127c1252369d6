{{- if and .Values.backup.enabled (not .Values.backup.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "hubbub.backupClaim" . }}
  labels:
    {{- include "hubbub.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  {{- include "hubbub.claimSpec" .Values.backup | nindent 2 }}
{{- end }}
{{- if and .Values.backup.enabled (not .Values.restore.file) }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "hubbub.name" . }}-backup
  labels:
    {{- include "hubbub.labels" . | nindent 4 }}
spec:
  schedule: {{ quote .Values.backup.schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3
      # One that hangs would hold back all later ones.
      activeDeadlineSeconds: 21600
      template:
        metadata:
          labels:
            {{- include "hubbub.releaseLabels" . | nindent 12 }}
            app.kubernetes.io/component: backup
        spec:
          {{- include "hubbub.pod" . | nindent 10 }}
          restartPolicy: Never
          containers:
            - name: backup
              {{- include "hubbub.container" . | nindent 14 }}
              args: [backup, /backups/backup.hubbub, --keep, {{ int .Values.backup.keep | quote }}]
              env:
                {{- include "hubbub.urlEnv" . | nindent 16 }}
                {{- include "hubbub.adminEnv" . | nindent 16 }}
              resources:
                {{- include "hubbub.clientResources" . | nindent 16 }}
              volumeMounts:
                - {name: backups, mountPath: /backups}
                {{- include "hubbub.caMount" . | nindent 16 }}
          volumes:
            - name: backups
              persistentVolumeClaim: {claimName: {{ include "hubbub.backupClaim" . | quote }}}
            {{- include "hubbub.caVolume" . | nindent 12 }}
{{- end }}
