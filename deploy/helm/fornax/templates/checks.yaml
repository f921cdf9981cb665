{{- if not (has .Values.mode (list "single" "cluster")) }}
  {{- fail (printf "mode is single or cluster, not %v" .Values.mode) }}
{{- end }}
{{- with .Values.s3 }}
  {{- if and (eq $.Values.mode "cluster") (not .bucket) }}
    {{- fail "mode: cluster needs s3.bucket" }}
  {{- end }}
  {{- if and .bucket (not (hasPrefix "s3://" .bucket)) }}
    {{- fail "s3.bucket takes s3://NAME/PREFIX" }}
  {{- end }}
  {{- if ne (empty .accessKeyId) (empty .secretAccessKey) }}
    {{- fail "s3.accessKeyId and s3.secretAccessKey go together" }}
  {{- end }}
  {{- if and .accessKeyId .existingSecret }}
    {{- fail "give s3.existingSecret or the keys, not both" }}
  {{- end }}
{{- end }}
