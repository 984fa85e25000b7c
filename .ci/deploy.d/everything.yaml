# Every option of the chart turned on.
replicas: 2
image: { pullSecrets: [registry] }
test: { clientCertSecret: client }
gpu: { count: 2, runtimeClassName: nvidia }
nodeSelector: { pool: gpu }
tolerations: [{ key: dedicated, operator: Exists }]
affinity:
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: kubernetes.io/hostname
        labelSelector: { matchLabels: { app.kubernetes.io/name: sumfac } }
podAnnotations: { example.com/team: solvers }
auth: { existingSecret: tokens }
tls: { secret: server, clientCaSecret: server }
ports: { grpc: 7443, admin: 7090 }
graceSeconds: 120
flags: { max-constraint-weights: 100000000, max-host-bytes: 1GiB }
cache: { persistent: true, storageClassName: fast }
networkPolicy:
  clients: [{ namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: gateway } } }]
  egress: [{ ports: [{ port: 4317 }, { port: 53, protocol: UDP }] }]
serviceMonitor: { enabled: true, labels: { release: prometheus } }
gateway: { enabled: true, parentRefs: [{ name: outside }], hostnames: [sumfac.example.com] }
