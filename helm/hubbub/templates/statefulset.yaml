{{- include "hubbub.refuseBadValues" . }}
{{- if not .Values.restore.file }}
{{- include "hubbub.refuseDroppingMembers" . }}
{{- include "hubbub.refuseStaleVolumes" . }}
{{- include "hubbub.refuseUnfinishedRestore" . }}
{{- $scheme := include "hubbub.scheme" . | upper }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "hubbub.name" . }}
  labels:
    {{- include "hubbub.labels" . | nindent 4 }}
spec:
  replicas: {{ int .Values.replicaCount }}
  serviceName: {{ include "hubbub.peers" . }}
  # No pod is ready without the others.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "hubbub.nodeLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- .Values.podLabels | default dict | merge (include "hubbub.nodeLabels" . | fromYaml) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "hubbub.pod" . | nindent 6 }}
      # The last 30 s are for handing over, finishing requests and flushing spans.
      terminationGracePeriodSeconds: {{ add .Values.stop.delaySeconds .Values.stop.waitSeconds 30 }}
      {{- with .Values.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range $key, $otherwise := dict "kubernetes.io/hostname" "DoNotSchedule" "topology.kubernetes.io/zone" "ScheduleAnyway" }}
        - topologyKey: {{ $key }}
          maxSkew: 1
          whenUnsatisfiable: {{ $otherwise }}
          nodeTaintsPolicy: Honor
          labelSelector:
            matchLabels:
              {{- include "hubbub.nodeLabels" $ | nindent 14 }}
        {{- end }}
        {{- end }}
      containers:
        - name: hubbub
          {{- include "hubbub.container" . | nindent 10 }}
          args: [serve]
          env:
            {{- include "hubbub.nodeEnv" . | nindent 12 }}
            {{- include "hubbub.operatorEnv" . | indent 12 }}
          ports:
            - {name: http, containerPort: 7801}
            - {name: cluster, containerPort: 7802}
            {{- if include "hubbub.hasMetrics" . }}
            - {name: metrics, containerPort: 9464}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 120
          # A restart does not mend a lost majority, so this asks only whether the process answers.
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # Holds a rolling restart and the disruption budget until this node's replicas count again.
          readinessProbe:
            httpGet: {path: /readyz/caught-up, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 2
          {{- with .Values.stop.delaySeconds }}
          # On the SIGTERM that follows, the node hands over what it leads.
          lifecycle:
            preStop:
              sleep: {seconds: {{ int . }}}
          {{- end }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            {{- if .Values.tls.existingSecret }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
            {{- if .Values.model.volume }}
            - {name: model, mountPath: /model, readOnly: true}
            {{- end }}
            {{- include "hubbub.caMount" . | nindent 12 }}
      {{- if or .Values.tls.existingSecret .Values.model.volume }}
      volumes:
        {{- with .Values.tls.existingSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- with .Values.model.volume }}
        - name: model
          {{- toYaml . | nindent 10 }}
        {{- end }}
        {{- include "hubbub.caVolume" . | nindent 8 }}
      {{- end }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        {{- include "hubbub.claimSpec" .Values.storage | nindent 8 }}
{{- end }}
