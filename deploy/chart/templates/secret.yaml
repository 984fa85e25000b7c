{{- if and .Values.auth.tokens (not .Values.auth.existingSecret) }}
{{- $name := include "sumfac.tokensSecret" . }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "sumfac.labels" . | nindent 4 }}
data:
  {{- /* What the cluster holds wins, so that an upgrade neither rotates nor undoes a rotation. */}}
  {{- with (lookup "v1" "Secret" .Release.Namespace $name).data }}
  {{- toYaml . | nindent 2 }}
  {{- else }}
  {{- $token := randAlphaNum 40 }}
  token: {{ b64enc $token }}
  tokens: {{ printf "default %s\n" $token | b64enc }}
  {{- end }}
{{- end }}
