# For clusters with no GPU.
backend: cpu
resources:
  requests: { cpu: 1, memory: 4Gi }
  limits: { memory: 4Gi }
