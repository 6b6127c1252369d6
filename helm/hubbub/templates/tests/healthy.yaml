apiVersion: v1
kind: Pod
metadata:
  name: {{ include "hubbub.name" . }}-test
  labels:
    {{- include "hubbub.labels" . | nindent 4 }}
    app.kubernetes.io/component: test
  annotations:
    helm.sh/hook: test
spec:
  {{- include "hubbub.pod" . | nindent 2 }}
  restartPolicy: Never
  containers:
    # Proves the Service, its name, the admin token, and that every group has all its replicas.
    - name: healthy
      {{- include "hubbub.container" . | nindent 6 }}
      args: [cluster, status, --wait, 1m]
      env:
        {{- include "hubbub.urlEnv" . | nindent 8 }}
        {{- include "hubbub.adminEnv" . | nindent 8 }}
      resources:
        {{- include "hubbub.clientResources" . | nindent 8 }}
      {{- if include "hubbub.caVolume" . }}
      volumeMounts:
        {{- include "hubbub.caMount" . | nindent 8 }}
  volumes:
    {{- include "hubbub.caVolume" . | nindent 4 }}
      {{- end }}
