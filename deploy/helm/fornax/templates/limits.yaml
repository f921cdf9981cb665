{{- with .Values.limits }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "fornax.fullname" $ }}-limits
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "fornax.labels" (list $ "limits") | nindent 4 }}
data:
  limits.yaml: {{ if kindIs "string" . }}{{ toJson . }}{{ else }}{{ toYaml . | printf "%s\n" | toJson }}{{ end }}
{{- end }}
