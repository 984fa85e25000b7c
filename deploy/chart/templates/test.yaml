{{- $name := include "sumfac.name" . }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}-test
  labels:
    {{- include "sumfac.labels" . | nindent 4 }}
    app.kubernetes.io/component: test
  annotations:
    helm.sh/hook: test
    # Kept after a run, for `helm test --logs`.
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "sumfac.pod" . | nindent 2 }}
  restartPolicy: Never
  # The GPUs' too, for clusters that have no other nodes.
  tolerations: {{- concat .Values.tolerations .Values.gpu.tolerations | toYaml | nindent 4 }}
  containers:
    - name: smoke
      image: {{ .Values.test.image | default (printf "%s-smoke:%s" .Values.image.repository (include "sumfac.tag" .)) }}
      {{- include "sumfac.container" . | nindent 6 }}
      command: [bash, -ec, 'for address; do smoke.sh "$address"; done', test]
      # The Service, then each replica, so that one bad GPU cannot hide.
      args:
        - {{ $name }}.{{ include "sumfac.domain" . }}:{{ .Values.ports.grpc }}
        {{- range until (int .Values.replicas) }}
        - {{ $name }}-{{ . }}.{{ include "sumfac.podSuffix" $ }}
        {{- end }}
      env:
        - { name: SUMFAC_EXPECT_BACKEND, value: {{ .Values.backend }} }
        # A Service does not route by metadata.
        - { name: SUMFAC_DIAL_REPLICA, value: "true" }
        {{- if .Values.auth.tokens }}
        - { name: SUMFAC_TOKEN_FILE, value: /etc/sumfac/auth/token }
        {{- end }}
        {{- if .Values.tls.secret }}
        - { name: SUMFAC_CA_FILE, value: /etc/sumfac/ca/ca.crt }
        {{- end }}
        {{- if .Values.tls.clientCaSecret }}
        - { name: SUMFAC_CERT_FILE, value: /etc/sumfac/client/tls.crt }
        - { name: SUMFAC_KEY_FILE, value: /etc/sumfac/client/tls.key }
        {{- end }}
      resources:
        requests: { cpu: 100m, memory: 128Mi }
        limits: { memory: 128Mi }
      volumeMounts:
        - { name: tmp, mountPath: /tmp }
        {{- if .Values.auth.tokens }}
        - { name: auth, mountPath: /etc/sumfac/auth, readOnly: true }
        {{- end }}
        {{- if .Values.tls.secret }}
        - { name: ca, mountPath: /etc/sumfac/ca, readOnly: true }
        {{- end }}
        {{- if .Values.tls.clientCaSecret }}
        - { name: client, mountPath: /etc/sumfac/client, readOnly: true }
        {{- end }}
  volumes:
    - { name: tmp, emptyDir: { sizeLimit: 16Mi } }
    {{- if .Values.auth.tokens }}
    {{- include "sumfac.secretVolume" (list "auth" (include "sumfac.tokensSecret" .) "token") | nindent 4 }}
    {{- end }}
    {{- with .Values.tls.secret }}
    {{- include "sumfac.secretVolume" (list "ca" . "ca.crt") | nindent 4 }}
    {{- end }}
    {{- if .Values.tls.clientCaSecret }}
    {{- include "sumfac.secretVolume" (list "client" .Values.test.clientCertSecret "tls.crt" "tls.key") | nindent 4 }}
    {{- end }}
