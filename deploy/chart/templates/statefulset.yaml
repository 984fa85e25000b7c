{{- $name := include "sumfac.name" . }}
{{- $cuda := eq .Values.backend "cuda" }}
{{- $resources := .Values.resources | default dict | deepCopy }}
{{- $tolerations := .Values.tolerations }}
{{- if $cuda }}
{{- $resources = merge $resources (dict "limits" (dict .Values.gpu.resource .Values.gpu.count)) }}
{{- $tolerations = concat $tolerations .Values.gpu.tolerations }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "sumfac.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ $name }}-pods
  # Replicas share nothing, so none waits for another.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "sumfac.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "sumfac.selector" . | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      {{- include "sumfac.pod" . | nindent 6 }}
      # The preStop pause, the calls' grace, and time to tell clients and exit.
      terminationGracePeriodSeconds: {{ add 5 .Values.graceSeconds 10 }}
      {{- if and $cuda .Values.gpu.runtimeClassName }}
      runtimeClassName: {{ .Values.gpu.runtimeClassName | quote }}
      {{- end }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      affinity: {{- toYaml .Values.affinity | nindent 8 }}
      tolerations: {{- toYaml $tolerations | nindent 8 }}
      containers:
        - name: sumfac
          image: {{ .Values.image.repository }}:{{ include "sumfac.tag" . }}
          {{- include "sumfac.container" . | nindent 10 }}
          args:
            - serve
            - --backend={{ .Values.backend }}
            - --listen={{ .Values.listenHost }}:{{ .Values.ports.grpc }}
            - --admin-listen={{ .Values.listenHost }}:{{ .Values.ports.admin }}
            - --replica=$(POD_NAME)
            - --replica-address=$(POD_NAME).{{ include "sumfac.podSuffix" . }}
            - --grace-seconds={{ int .Values.graceSeconds }}
            - --cache-dir=/var/cache/sumfac
            {{- if .Values.auth.tokens }}
            - --tokens-file=/etc/sumfac/auth/tokens
            {{- end }}
            {{- if .Values.auth.allowAnyoneOnTheNetwork }}
            - --allow-anyone-on-the-network
            {{- end }}
            {{- if .Values.tls.secret }}
            - --tls-cert-file=/etc/sumfac/tls/tls.crt
            - --tls-key-file=/etc/sumfac/tls/tls.key
            {{- end }}
            {{- if .Values.tls.clientCaSecret }}
            - --tls-client-ca-file=/etc/sumfac/client-ca/ca.crt
            {{- end }}
            {{- range $flag, $value := .Values.flags }}
            {{- /* Helm reads numbers as floats, and would print a large one as 2e+08. */}}
            - {{ printf "--%s=%v" $flag (ternary $value (int64 $value) (kindIs "string" $value)) | quote }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            {{- if not $cuda }}
            # NVIDIA's base image asks for every GPU of the node.
            - { name: NVIDIA_VISIBLE_DEVICES, value: void }
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - { name: grpc, containerPort: {{ .Values.ports.grpc }} }
            - { name: admin, containerPort: {{ .Values.ports.admin }} }
          # The server listens only once a kernel has compiled and given the right answer.
          startupProbe:
            grpc: { port: {{ .Values.ports.admin }} }
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            grpc: { port: {{ .Values.ports.admin }} }
            periodSeconds: 5
            timeoutSeconds: 3
          # Patient, since a restart loses every session; after a device fault the server exits.
          livenessProbe:
            grpc: { port: {{ .Values.ports.admin }} }
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # Lets Services stop sending new sessions here before they would be refused.
            preStop:
              sleep: { seconds: 5 }
          resources: {{- toYaml $resources | nindent 12 }}
          # No subPath: files mounted that way miss a Secret's rotation.
          volumeMounts:
            - { name: cache, mountPath: /var/cache/sumfac }
            - { name: tmp, mountPath: /tmp }
            {{- if .Values.auth.tokens }}
            - { name: auth, mountPath: /etc/sumfac/auth, readOnly: true }
            {{- end }}
            {{- if .Values.tls.secret }}
            - { name: tls, mountPath: /etc/sumfac/tls, readOnly: true }
            {{- end }}
            {{- if .Values.tls.clientCaSecret }}
            - { name: client-ca, mountPath: /etc/sumfac/client-ca, readOnly: true }
            {{- end }}
      volumes:
        - { name: tmp, emptyDir: { sizeLimit: 256Mi } }
        {{- if not .Values.cache.persistent }}
        - { name: cache, emptyDir: { sizeLimit: {{ .Values.cache.size | quote }} } }
        {{- end }}
        {{- if .Values.auth.tokens }}
        {{- include "sumfac.secretVolume" (list "auth" (include "sumfac.tokensSecret" .) "tokens") | nindent 8 }}
        {{- end }}
        {{- with .Values.tls.secret }}
        {{- include "sumfac.secretVolume" (list "tls" . "tls.crt" "tls.key") | nindent 8 }}
        {{- end }}
        {{- with .Values.tls.clientCaSecret }}
        {{- include "sumfac.secretVolume" (list "client-ca" . "ca.crt") | nindent 8 }}
        {{- end }}
  {{- if .Values.cache.persistent }}
  volumeClaimTemplates:
    - metadata: { name: cache }
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.cache.storageClassName }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests: { storage: {{ .Values.cache.size | quote }} }
  {{- end }}
