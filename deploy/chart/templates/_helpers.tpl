{{/* Short enough for a StatefulSet, and starting with a letter, as a Service's name must. */}}
{{- define "sumfac.name" -}}
{{- $name := .Release.Name | replace "." "-" -}}
{{- if not (regexMatch "^([a-z].*)?sumfac" $name) }}{{ $name = print "sumfac-" $name }}{{ end -}}
{{- $name | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "sumfac.labels" -}}
app.kubernetes.io/name: sumfac
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "sumfac.selector" -}}
app.kubernetes.io/name: sumfac
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: server
{{- end -}}

{{- define "sumfac.domain" -}}
{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end -}}

{{/* What follows a pod's name in its address. */}}
{{- define "sumfac.podSuffix" -}}
{{ include "sumfac.name" . }}-pods.{{ include "sumfac.domain" . }}:{{ .Values.ports.grpc }}
{{- end -}}

{{- define "sumfac.tag" -}}
{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}

{{- define "sumfac.tokensSecret" -}}
{{ .Values.auth.existingSecret | default (print (include "sumfac.name" .) "-tokens") }}
{{- end -}}

{{- define "sumfac.grpcPort" -}}
name: grpc
port: {{ .Values.ports.grpc }}
targetPort: grpc
appProtocol: {{ if .Values.tls.secret }}https{{ else }}kubernetes.io/h2c{{ end }}
{{- end -}}

{{/* What the server's pods and the test's have in common. */}}
{{- define "sumfac.pod" -}}
automountServiceAccountToken: false
# A Service named "sumfac" would otherwise set SUMFAC_* variables, which are the server's own.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: { type: RuntimeDefault }
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- end -}}

{{- define "sumfac.container" -}}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end -}}

{{/* From (list VOLUME SECRET KEY...). Only these keys are mounted, readable by the pod's group. */}}
{{- define "sumfac.secretVolume" -}}
- name: {{ index . 0 }}
  secret:
    secretName: {{ index . 1 | quote }}
    defaultMode: 0440
    items:
      {{- range slice . 2 }}
      - { key: {{ . }}, path: {{ . }} }
      {{- end }}
{{- end -}}
