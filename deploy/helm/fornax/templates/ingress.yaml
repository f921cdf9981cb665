{{- if (.Values.ingress).enabled }}
{{- $paths := dict "/" "querier" }}
{{- if and .Values.ingress.pushes (include "fornax.hasStore" .) (ne (include "fornax.mode" .) "single") }}
  {{- range list "/ingest" "/pyroscope/ingest" "/push.v1.PusherService" "/v1development/profiles"
      "/opentelemetry.proto.collector.profiles.v1development.ProfilesService"
      "/debuginfo.v1alpha1.DebuginfoService" }}
    {{- $_ := set $paths . "writer" }}
  {{- end }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "fornax.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "fornax.labels" (list . "ingress") | nindent 4 }}
  {{- with .Values.ingress.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tls }}
  tls: {{- toYaml . | nindent 4 }}
  {{- end }}
  rules:
    {{- range .Values.ingress.hosts }}
    - host: {{ quote . }}
      http:
        paths:
          {{- range $path, $role := $paths }}
          - path: {{ $path }}
            pathType: {{ $.Values.ingress.pathType | default "Prefix" }}
            backend:
              service: {name: {{ include "fornax.serviceName" (list $ $role) }}, port: {name: http}}
          {{- end }}
    {{- end }}
{{- end }}
