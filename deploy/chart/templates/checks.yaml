{{- /* Refuses values that would install but never serve. */ -}}
{{- with .Values }}
{{- if not .image.repository }}
{{- fail "set image.repository to where you pushed the image" }}
{{- end }}
{{- if not (or .auth.tokens .tls.clientCaSecret .auth.allowAnyoneOnTheNetwork) }}
{{- fail "no authentication: set auth.tokens, tls.clientCaSecret or auth.allowAnyoneOnTheNetwork" }}
{{- end }}
{{- if and .tls.clientCaSecret (not .tls.secret) }}
{{- fail "tls.clientCaSecret needs tls.secret" }}
{{- end }}
{{- if and .tls.clientCaSecret (not .test.clientCertSecret) }}
{{- fail "tls.clientCaSecret needs test.clientCertSecret, for helm test" }}
{{- end }}
{{- if and .gateway.enabled (not .gateway.parentRefs) }}
{{- fail "gateway.enabled needs gateway.parentRefs" }}
{{- end }}
{{- end }}
