{{/* `helm upgrade --reuse-values` brings the older chart's values in place of values.yaml. So
     templates write (.Values.NAME).KEY, which is empty where NAME is missing. */}}

{{/* Short enough for a role's name, or a StatefulSet's revision hash, to follow it. */}}
{{- define "fornax.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-fornax" .Release.Name) (contains "fornax" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{- define "fornax.mode" -}}
{{- .Values.mode | default (ternary "single" "cluster" (empty (.Values.pyroscope).bucket)) -}}
{{- end }}

{{- define "fornax.bucket" -}}
{{- .Values.bucket | default .Values.s3.bucket -}}
{{- end }}

{{/* Empty where there are only queriers on Pyroscope's bucket. */}}
{{- define "fornax.hasStore" -}}
{{- if or (include "fornax.bucket" .) (eq (include "fornax.mode" .) "single") }}true{{ end -}}
{{- end }}

{{/* The components that have pods, separated by spaces. */}}
{{- define "fornax.components" -}}
{{- if eq (include "fornax.mode" .) "single" }}single
{{- else if include "fornax.hasStore" . }}writer querier compactor
{{- else }}querier
{{- end }}
{{- end }}

{{/* Takes (list $ ROLE), and gives the Service that does a writer's or a querier's work. */}}
{{- define "fornax.serviceName" -}}
{{- include "fornax.fullname" (first .) }}
{{- if ne (include "fornax.mode" (first .)) "single" }}-{{ last . }}{{ end }}
{{- end }}

{{/* What the certificate must name. */}}
{{- define "fornax.serverName" -}}
{{- $service := include "fornax.serviceName" (list . "querier") }}
{{- .Values.tls.serverName | default (printf "%s.%s.svc" $service .Release.Namespace) }}
{{- end }}

{{- define "fornax.serviceAccountName" -}}
{{- $made := ternary (include "fornax.fullname" .) "" (not (empty (.Values.serviceAccount).create)) }}
{{- .Values.serviceAccountName | default $made }}
{{- end }}

{{- define "fornax.allPods" -}}
app.kubernetes.io/name: fornax
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* These two take (list $ COMPONENT): single, writer, querier or compactor. */}}
{{- define "fornax.selector" -}}
{{ include "fornax.allPods" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "fornax.labels" -}}
{{- $root := first . -}}
{{ include "fornax.selector" . }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
helm.sh/chart: {{ printf "%s-%s" $root.Chart.Name $root.Chart.Version }}
{{- end }}
