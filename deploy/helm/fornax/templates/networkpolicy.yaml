{{- if (.Values.networkPolicy).enabled }}
{{- $policy := .Values.networkPolicy }}
{{- range $component := include "fornax.components" . | splitList " " }}
{{- $clients := list }}
{{- if has $component (list "single" "writer") }}
  {{- $clients = concat $clients ($policy.pushFrom | default list) }}
{{- end }}
{{- if has $component (list "single" "querier") }}
  {{- $clients = concat $clients ($policy.queryFrom | default list) }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "fornax.serviceName" (list $ $component) }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "fornax.labels" (list $ $component) | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "fornax.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress]
  {{- /* An empty `from` would let everyone in, so such a rule is left out. */}}
  ingress:
    {{- with $clients }}
    - from: {{- toYaml . | nindent 8 }}
      ports: [{port: 4040}, {port: 9095}]
    {{- end }}
    {{- with $policy.metricsFrom }}
    - from: {{- toYaml . | nindent 8 }}
      ports: [{port: 4040}]
    {{- end }}
    {{- if eq $component "querier" }}
    - from:
        - podSelector:
            matchLabels: {{- include "fornax.selector" (list $ $component) | nindent 14 }}
      ports: [{port: 9095}]
    {{- end }}
{{- end }}
{{- end }}
