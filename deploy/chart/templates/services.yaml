{{- $name := include "sumfac.name" . }}
# For new sessions: any ready replica.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "sumfac.labels" . | nindent 4 }}
spec:
  selector: {{- include "sumfac.selector" . | nindent 4 }}
  ports:
    - {{- include "sumfac.grpcPort" . | nindent 6 }}
---
# Gives each pod its DNS name, which must still resolve while it drains.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-pods
  labels:
    {{- include "sumfac.labels" . | nindent 4 }}
    app.kubernetes.io/component: pods
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "sumfac.selector" . | nindent 4 }}
  ports:
    - {{- include "sumfac.grpcPort" . | nindent 6 }}
    - { name: admin, port: {{ .Values.ports.admin }}, targetPort: admin }
{{- range until (int .Values.replicas) }}
---
# One replica, for a gateway: its sessions can go nowhere else, ready or not.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-{{ . }}
  labels: {{- include "sumfac.labels" $ | nindent 4 }}
spec:
  publishNotReadyAddresses: true
  selector:
    {{- include "sumfac.selector" $ | nindent 4 }}
    statefulset.kubernetes.io/pod-name: {{ $name }}-{{ . }}
  ports:
    - {{- include "sumfac.grpcPort" $ | nindent 6 }}
{{- end }}
