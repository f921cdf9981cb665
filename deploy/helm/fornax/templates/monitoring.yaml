{{- $name := include "fornax.fullname" . }}
{{- $metrics := list . "metrics" }}
{{- if (.Values.serviceMonitor).enabled }}
{{- $monitor := .Values.serviceMonitor }}
# This Service lists every pod once, the compactor too. Its name becomes the label `job`.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "fornax.labels" $metrics | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "fornax.allPods" . | nindent 4 }}
  ports:
    - {name: http, port: 4040, targetPort: http}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "fornax.labels" $metrics | fromYaml) ($monitor.labels | default dict) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "fornax.selector" $metrics | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      honorLabels: true # keeps fornax's label `service`, which names a profiled service
      {{- with include "fornax.authSecret" (list . (include "fornax.components" . | splitList " " | last)) }}
      authorization:
        credentials: {name: {{ quote . }}, key: metrics-token}
      {{- end }}
      {{- with .Values.tls.existingSecret }}
      {{- $ours := dict "ca" (dict "secret" (dict "name" . "key" "ca.crt")) "serverName" (include "fornax.serverName" $) }}
      scheme: https
      tlsConfig: {{- $monitor.tlsConfig | default $ours | toYaml | nindent 8 }}
      {{- end }}
      {{- range $key := list "interval" "scrapeTimeout" "relabelings" "metricRelabelings" }}
      {{- with get $monitor $key }}
      {{ $key }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
{{- end }}
{{- if (.Values.prometheusRule).enabled }}
{{- $ours := printf "namespace=%q,job=\"%s-metrics\"" .Release.Namespace $name }}
{{- $without := .Values.prometheusRule.without | default list }}
{{- $rules := list }}
{{- range (first (.Files.Get "alerts.yaml" | fromYaml).groups).rules }}
  {{- if not (has .alert $without) }}
    {{- $expr := regexReplaceAll `(fornax_\w+)(?:\{([^}]*)\})?` .expr (printf "${1}{%s,${2}}" $ours) }}
    {{- $rules = append $rules (set . "expr" (replace ",}" "}" $expr)) }}
  {{- end }}
  {{- $without = without $without .alert }}
{{- end }}
{{- with $without }}
  {{- fail (printf "prometheusRule.without: alerts.yaml has no %s" (first .)) }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "fornax.labels" $metrics | fromYaml) (.Values.prometheusRule.labels | default dict) | toYaml | nindent 4 }}
spec:
  groups:
    - name: fornax
      rules: {{- toYaml $rules | nindent 8 }}
{{- end }}
