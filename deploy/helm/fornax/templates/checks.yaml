{{- /* What values.schema.json cannot say, or cannot say helpfully. */}}
{{- $single := eq (include "fornax.mode" .) "single" }}
{{- $bucket := include "fornax.bucket" . }}
{{- if not (has (include "fornax.mode" .) (list "single" "cluster")) }}
  {{- fail (printf "mode is single or cluster, not %v" .Values.mode) }}
{{- end }}
{{- if and .Chart.IsRoot (hasKey .Values "enabled") }}
  {{- fail "enabled means something only to a chart that depends on this one" }}
{{- end }}
{{- if and .Values.bucket .Values.s3.bucket }}
  {{- fail "give bucket or s3.bucket, not both" }}
{{- end }}
{{- if and $bucket (not (regexMatch "^(s3|gs|azure)://." $bucket)) }}
  {{- fail "bucket takes s3://NAME/PREFIX, gs://NAME/PREFIX or azure://CONTAINER/PREFIX" }}
{{- end }}
{{- if not (or (.Values.pyroscope).bucket (include "fornax.hasStore" .)) }}
  {{- fail "mode: cluster needs bucket or pyroscope.bucket" }}
{{- end }}
{{- with .Values.pyroscope }}
  {{- if and .bucket (not (regexMatch "^((s3|gs|azure)://.|/)" .bucket)) }}
    {{- fail "pyroscope.bucket takes s3://NAME/PREFIX, the same with gs or azure, or the path of a mounted directory" }}
  {{- end }}
  {{- if and .cutOver (not (and .bucket (include "fornax.hasStore" $))) }}
    {{- fail "pyroscope.cutOver needs pyroscope.bucket and a store: bucket, or mode: single" }}
  {{- end }}
{{- end }}
{{- if and (.Values.scrape).targets (not (include "fornax.hasStore" .)) }}
  {{- fail "scrape.targets needs a store: bucket, or mode: single" }}
{{- end }}
{{- with .Values.s3 }}
  {{- if ne (empty .accessKeyId) (empty .secretAccessKey) }}
    {{- fail "s3.accessKeyId and s3.secretAccessKey go together" }}
  {{- end }}
  {{- if and .accessKeyId .existingSecret }}
    {{- fail "give s3.existingSecret or the keys, not both" }}
  {{- end }}
{{- end }}
{{- with .Values.remoteWrite }}
  {{- if and (or .existingSecret .username) (not .url) }}
    {{- fail "remoteWrite needs its url" }}
  {{- end }}
  {{- if and .username (not .existingSecret) }}
    {{- fail "remoteWrite.username needs remoteWrite.existingSecret, with the password" }}
  {{- end }}
{{- end }}
{{- with .Values.serviceAccount }}
  {{- if and .annotations (not .create) }}
    {{- fail "serviceAccount.annotations needs serviceAccount.create" }}
  {{- end }}
{{- end }}
{{- $pushed := list . (ternary "single" "writer" $single) }}
{{- $pushChoice := .Values.auth.anonymousPush }}
{{- if not (or (kindIs "invalid" $pushChoice) (eq (toJson $pushChoice) "true") (include "fornax.authSecret" $pushed) (include "fornax.hasOwnAuth" $pushed)) }}
  {{- fail "auth.anonymousPush can keep nobody out without auth.generate or auth.existingSecret" }}
{{- end }}
{{- if (.Values.ingress).enabled }}
  {{- if not .Values.ingress.hosts }}
    {{- fail "ingress.enabled needs ingress.hosts" }}
  {{- end }}
  {{- if and (or $single .Values.ingress.pushes) (kindIs "invalid" $pushChoice) (include "fornax.anonymousPush" $pushed) }}
    {{- fail "this ingress would let whoever reaches it push without a token: set auth.anonymousPush to false, and give agents the agent-token, or else to true" }}
  {{- end }}
{{- end }}
{{- if (.Values.networkPolicy).enabled }}
  {{- range list "pushFrom" "queryFrom" }}
    {{- if not (hasKey $.Values.networkPolicy .) }}
      {{- fail (printf "networkPolicy.%s is missing, as after --reuse-values: give a list, or [] for nobody, or upgrade with --reset-then-reuse-values" .) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if and (.Values.serviceMonitor).enabled (not .Values.auth.existingSecret) }}
  {{- range include "fornax.components" . | splitList " " }}
    {{- if include "fornax.hasOwnAuth" (list $ .) }}
      {{- fail "beside an auth-file of your own, serviceMonitor needs auth.existingSecret, with metrics-token" }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if and (.Values.prometheusRule).enabled (not (.Values.serviceMonitor).enabled) }}
  {{- fail "prometheusRule.enabled needs serviceMonitor.enabled; for another way of scraping, take the chart's alerts.yaml" }}
{{- end }}
