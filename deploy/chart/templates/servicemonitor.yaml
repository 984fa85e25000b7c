{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "sumfac.name" . }}
  labels:
    {{- merge (dict) .Values.serviceMonitor.labels (include "sumfac.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
      app.kubernetes.io/component: pods
  endpoints:
    - { port: admin, path: /metrics, interval: {{ .Values.serviceMonitor.interval | quote }} }
{{- end }}
