apiVersion: v1
kind: Service
metadata:
  name: {{ include "hubbub.name" . }}
  labels:
    {{- include "hubbub.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "hubbub.nodeLabels" . | nindent 4 }}
  ports:
    - name: http
      port: {{ .Values.service.port }}
      targetPort: http
      appProtocol: {{ include "hubbub.scheme" . }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "hubbub.peers" . }}
  labels:
    {{- include "hubbub.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # The nodes have to find each other in order to become ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "hubbub.nodeLabels" . | nindent 4 }}
  ports:
    - {name: cluster, port: 7802, targetPort: cluster, appProtocol: tcp}
