{{- if .Values.gateway.enabled }}
{{- $name := include "sumfac.name" . }}
{{- $services := list $name }}
{{- range until (int .Values.replicas) }}
{{- $services = append $services (printf "%s-%d" $name .) }}
{{- end }}
{{- $policy := toString .Values.gateway.envoyPolicy }}
{{- $hasEnvoy := .Capabilities.APIVersions.Has "gateway.envoyproxy.io/v1alpha1/BackendTrafficPolicy" }}
{{- /* A route for each Service, since one holds only 16 rules. A header match beats none. */}}
{{- range $services }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GRPCRoute
metadata:
  name: {{ . }}
  labels: {{- include "sumfac.labels" $ | nindent 4 }}
spec:
  parentRefs: {{- toYaml $.Values.gateway.parentRefs | nindent 4 }}
  {{- with $.Values.gateway.hostnames }}
  hostnames: {{- toYaml . | nindent 4 }}
  {{- end }}
  rules:
    - backendRefs:
        - { group: "", kind: Service, name: {{ . }}, port: {{ $.Values.ports.grpc }}, weight: 1 }
      {{- if ne . $name }}
      matches:
        - headers:
            - { type: Exact, name: sumfac-replica, value: {{ . }} }
      {{- end }}
{{- if or (eq $policy "true") (and (ne $policy "false") $hasEnvoy) }}
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: BackendTrafficPolicy
metadata:
  name: {{ . }}
  labels: {{- include "sumfac.labels" $ | nindent 4 }}
spec:
  targetRefs:
    - { group: gateway.networking.k8s.io, kind: GRPCRoute, name: {{ . }} }
  timeout:
    http: { requestTimeout: 0s }
{{- end }}
{{- end }}
{{- end }}
