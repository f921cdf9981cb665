{{/* Takes (list $ COMPONENT NAME). */}}
{{- define "fornax.service" -}}
{{- $root := first . -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ last . }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels: {{- include "fornax.labels" (initial .) | nindent 4 }}
  {{- with $root.Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $root.Values.service.type }}
  selector: {{- include "fornax.selector" (initial .) | nindent 4 }}
  ports:
    - {name: http, port: 4040, targetPort: http}
    - {name: grpc, port: 9095, targetPort: grpc}
{{- end }}
