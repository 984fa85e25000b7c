# Two replicas on one machine: each listens on its own loopback address.
replicas: 2
listenHost: $(POD_IP)
env:
  - name: POD_IP
    valueFrom: { fieldRef: { fieldPath: status.podIP } }
