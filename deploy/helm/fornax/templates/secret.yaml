{{- if .Values.s3.accessKeyId }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "fornax.fullname" . }}-s3
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "fornax.labels" (list . "s3") | nindent 4 }}
stringData:
  AWS_ACCESS_KEY_ID: {{ .Values.s3.accessKeyId | quote }}
  AWS_SECRET_ACCESS_KEY: {{ .Values.s3.secretAccessKey | quote }}
{{- end }}
