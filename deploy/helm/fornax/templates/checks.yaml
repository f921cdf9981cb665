{{- if not (has (include "fornax.mode" .) (list "single" "cluster")) }}
  {{- fail (printf "mode is single or cluster, not %v" .Values.mode) }}
{{- end }}
{{- with .Values.pyroscope }}
  {{- if not (or .bucket (include "fornax.hasStore" $)) }}
    {{- fail "mode: cluster needs s3.bucket or pyroscope.bucket" }}
  {{- end }}
  {{- if and .bucket (not (regexMatch "^(s3://|/)" .bucket)) }}
    {{- fail "pyroscope.bucket takes s3://NAME/PREFIX, or the path of a mounted directory" }}
  {{- end }}
  {{- if and .cutOver (not (kindIs "slice" .cutOver)) }}
    {{- fail "pyroscope.cutOver takes a list of [SERVICE=]TIME" }}
  {{- end }}
  {{- if and .cutOver (not (and .bucket (include "fornax.hasStore" $))) }}
    {{- fail "pyroscope.cutOver needs pyroscope.bucket and a store: s3.bucket, or mode: single" }}
  {{- end }}
{{- end }}
{{- with .Values.scrape.targets }}
  {{- if not (kindIs "slice" .) }}
    {{- fail "scrape.targets takes a list of NAME=URL" }}
  {{- end }}
  {{- if not (include "fornax.hasStore" $) }}
    {{- fail "scrape.targets needs a store: s3.bucket, or mode: single" }}
  {{- end }}
{{- end }}
{{- with .Values.s3 }}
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
