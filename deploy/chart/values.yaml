replicas: 1

image:
  # Where you pushed the Dockerfile's `server` target. Required.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

test:
  # Where you pushed the `smoke` target. Default: image.repository with "-smoke" added, same tag.
  image: ""
  # A kubernetes.io/tls Secret with the test's client certificate. Needed with tls.clientCaSecret.
  clientCertSecret: ""

# cuda or cpu. With cuda, a pod that has no usable GPU fails to start.
backend: cuda

# Ignored with the cpu back end.
gpu:
  # For each replica.
  count: 1
  resource: nvidia.com/gpu
  # "nvidia" where that is not the nodes' default runtime.
  runtimeClassName: ""
  tolerations:
    - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }

# The server sizes its host budgets from the memory limit.
resources:
  requests: { cpu: 2, memory: 16Gi }
  limits: { memory: 16Gi }
nodeSelector: {}
affinity: {}
tolerations: []
podAnnotations: {}

auth:
  tokens: true
  # A Secret with the keys `tokens` (lines of "IDENTITY TOKEN") and `token` (one of those tokens,
  # for `helm test`). Without it, one is generated at install and kept on upgrade.
  existingSecret: ""
  # Needed to run with neither tokens nor client certificates.
  allowAnyoneOnTheNetwork: false

tls:
  # A Secret with tls.crt, tls.key and, for `helm test`, ca.crt. Turns TLS on.
  secret: ""
  # A Secret whose ca.crt signs clients' certificates. Turns mutual TLS on.
  clientCaSecret: ""

# "[::]" on an IPv6 cluster.
listenHost: 0.0.0.0
ports:
  grpc: 50051
  # Health and /metrics, in plain text.
  admin: 9090
clusterDomain: cluster.local

# How long open sessions may go on after SIGTERM.
graceSeconds: 25
# More flags of `sumfac serve`, such as `max-sessions: 64`.
flags:
  log-format: json
# More variables, as in a container's `env`.
env: []

# Compiled kernels. Keep the size above the flag max-cache-bytes.
cache:
  size: 1Gi
  # A volume claim for each replica, which outlives its pod. Cannot change after install.
  persistent: false
  storageClassName: ""

disruptionBudget:
  enabled: true
  # 0 holds up node drains, which would end sessions.
  maxUnavailable: 1

networkPolicy:
  enabled: true
  # Peers that may call. Default: the pods of this namespace. Add a gateway's pods here.
  clients:
    - podSelector: {}
  # Peers that may reach the admin port. The kubelet's probes need no entry.
  scrapers:
    - podSelector: {}
  # Egress rules. The server dials out only for the flag otlp-endpoint, which also needs DNS.
  egress: []

# Needs the Prometheus operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# GRPCRoutes for clients outside the cluster. Needs the Gateway API's CRDs.
gateway:
  enabled: false
  parentRefs: []
  hostnames: []
  # A BackendTrafficPolicy on each route, without which Envoy Gateway ends every call after 15 s.
  # true, false, or auto: where the cluster has that CRD.
  envoyPolicy: auto
