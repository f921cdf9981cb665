{{- if eq (include "fornax.mode" .) "cluster" }}
{{- range $role := include "fornax.components" . | splitList " " }}
{{- $name := printf "%s-%s" (include "fornax.fullname" $) $role }}
{{- $component := list $ $role }}
{{- $own := get $.Values $role }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "fornax.labels" $component | nindent 4 }}
spec:
  {{- if not ($own.autoscaling).enabled }}
  replicas: {{ $own.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "fornax.selector" $component | nindent 6 }}
  template: {{- include "fornax.pod" $component | nindent 4 }}
{{- if ne $role "compactor" }}
---
{{ include "fornax.service" (append $component $name) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "fornax.labels" $component | nindent 4 }}
spec:
  maxUnavailable: {{ $own.maxUnavailable }}
  selector:
    matchLabels: {{- include "fornax.selector" $component | nindent 6 }}
{{- end }}
{{- end }}
{{- end }}
