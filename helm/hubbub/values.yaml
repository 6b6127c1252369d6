# Three nodes outlive the loss of one. To go lower later, first `hubbub cluster remove` the last pods.
replicaCount: 3

image:
  # A released chart names the released image here. From a clone, name the one that you built.
  repository: hubbub
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# Each is generated at the first install and then kept, unless you name a Secret of your own.
# Name both if your tool renders the chart without asking the cluster, as Argo CD does.
clusterSecret:
  existingSecret: ""
  key: secret
adminToken:
  existingSecret: ""
  key: token

# Variables for `hubbub serve`, such as `HUBBUB_SEND_RATE: 500`. A change restarts the pods in turn.
settings:
  HUBBUB_LOG_FORMAT: json
# Entries of a container's `env`, for values that come from Secrets.
extraEnv: []
# Names by which clients reach the nodes, besides those of the Services, the Ingress and the route.
allowedHosts: []

# Each node's volume. Kubernetes does not let an upgrade change these.
storage:
  size: 10Gi
  # By default the cluster's default class.
  className: ""

resources:
  requests:
    cpu: 250m
    memory: 1Gi
  limits:
    memory: 2Gi

stop:
  # How long a pod serves on while Services and proxies learn that it is going.
  delaySeconds: 5
  # How long it then waits for the rest of the cluster to be healthy, before it stops anyway.
  waitSeconds: 300

service:
  # Any other type needs `tls.existingSecret` or `tlsElsewhere`.
  type: ClusterIP
  port: 7801
  annotations: {}

# TLS on the nodes' own HTTP port. Traffic between nodes is always encrypted.
tls:
  # A Secret of type kubernetes.io/tls, valid for NAME.NAMESPACE.svc. Renewals need no restart.
  existingSecret: ""
  # The key in it of the authority that the chart's own jobs trust.
  caKey: ca.crt

# Says that something outside this chart, such as a cloud load balancer, provides TLS for the
# Ingress or the Service. Without it, the chart refuses to expose plain HTTP.
tlsElsewhere: false

ingress:
  enabled: false
  host: ""
  # A Secret of type kubernetes.io/tls for the host.
  tlsSecret: ""
  className: ""
  # Added to the chart's, which set ingress-nginx up for long waits and large files.
  annotations: {}

# An HTTPRoute of the Gateway API. Attach it to a listener that has TLS.
route:
  enabled: false
  host: ""
  parentRefs: []

# Keeps the cluster port to the nodes. An empty list leaves that other port open to all.
networkPolicy:
  enabled: false
  # Peers, as in a NetworkPolicy's `from`.
  clients: []
  scrapers: []

metrics:
  # Opens port 9464, which serves /metrics alone, with no token.
  enabled: false
  # For the Prometheus Operator. It opens that port too.
  podMonitor:
    enabled: false
    labels: {}

otlp:
  # Such as http://collector.monitoring:4317.
  endpoint: ""
  # Or http/protobuf.
  protocol: grpc
  # The share of new traces to keep.
  sampleRatio: 1

model:
  # For a network that cannot reach Hugging Face: a volume with the embedding model's files, such
  # as `persistentVolumeClaim: {claimName: model}`. Every pod mounts it, read-only.
  volume: {}

backup:
  enabled: false
  schedule: "17 3 * * *"
  # How many earlier backups stay beside the newest.
  keep: 6
  # The claim to write to. By default the chart makes one, which outlives the release.
  existingClaim: ""
  size: 50Gi
  className: ""

restore:
  # A file on the backup claim, such as backup.hubbub. While this is set no node runs, and a Job
  # fills the first node's new volume from it.
  file: ""

fullnameOverride: ""
clusterDomain: cluster.local
# "[::]" where pods have IPv6 addresses.
listenAddress: 0.0.0.0

podAnnotations: {}
podLabels: {}
# For every pod of the chart. Where the platform assigns ids, set these three to null.
podSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
# In place of the chart's, which spread the pods over machines, and over zones where they can.
topologySpreadConstraints: []
