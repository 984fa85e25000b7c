# Spells out the fields that the real definitions would fill in.
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: { name: traefik }
spec: { controllerName: traefik.io/gateway-controller }
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: { name: outside, namespace: routed }
spec:
  gatewayClassName: traefik
  listeners:
    - { name: grpc, protocol: HTTP, port: 8080, allowedRoutes: { namespaces: { from: Same } } }
