{{/* Takes (list $ COMPONENT FLAG). Whether the values give that flag, or its variable. */}}
{{- define "fornax.sets" -}}
{{- $values := (first .).Values }}
{{- $flag := last . }}
{{- range list $values.flags (get $values (index . 1)).flags }}
  {{- if get (. | default dict) $flag }}true{{ end }}
{{- end }}
{{- range $values.extraEnv }}
  {{- if eq .name (printf "FORNAX_%s" $flag | upper | replace "-" "_") }}true{{ end }}
{{- end }}
{{- end }}

{{/* The next four take (list $ COMPONENT). If the user gives an --auth-file, the chart neither
     replaces it nor allows anonymous pushes beside it by default. */}}
{{- define "fornax.hasOwnAuth" -}}
{{- include "fornax.sets" (append . "auth-file") }}
{{- end }}

{{- define "fornax.usesTokens" -}}
{{- $auth := (first .).Values.auth }}
{{- if not (or $auth.existingSecret (eq (toJson $auth.generate) "false") (include "fornax.hasOwnAuth" .)) }}true{{ end }}
{{- end }}

{{- define "fornax.authSecret" -}}
{{- if include "fornax.usesTokens" . }}{{ include "fornax.fullname" (first .) }}-tokens
{{- else }}{{ (first .).Values.auth.existingSecret | default "" }}
{{- end }}
{{- end }}

{{/* The value of --anonymous-push, if any. */}}
{{- define "fornax.anonymousPush" -}}
{{- $given := (first .).Values.auth.anonymousPush }}
{{- if kindIs "invalid" $given }}
  {{- if and (include "fornax.usesTokens" .) (not (include "fornax.sets" (append . "anonymous-push"))) }}*{{ end }}
{{- else if and $given (or (include "fornax.authSecret" .) (include "fornax.hasOwnAuth" .)) }}
  {{- if kindIs "slice" $given }}{{ join "," $given }}{{ else }}*{{ end }}
{{- end }}
{{- end }}

{{- define "fornax.makesTokens" -}}
{{- range include "fornax.components" . | splitList " " }}
  {{- include "fornax.usesTokens" (list $ .) }}
{{- end }}
{{- end }}

{{/* Whether Helm can ask a cluster. Under `helm template` every lookup is empty. With a cluster,
     the lookup of a list is not empty, even if the list has no items. */}}
{{- define "fornax.seesCluster" -}}
{{- if not (hasKey .Values "_seesCluster") }}
  {{- $_ := set .Values "_seesCluster" (lookup "v1" "Secret" .Release.Namespace "" | empty | not) }}
{{- end }}
{{- if .Values._seesCluster }}true{{ end }}
{{- end }}

{{/* The data of the tokens' Secret: the cluster's if it has one, or else new tokens. It is kept in
     .Values, so that every template gets the same. */}}
{{- define "fornax.tokens" -}}
{{- if not .Values._tokens }}
  {{- $name := printf "%s-tokens" (include "fornax.fullname" .) }}
  {{- $data := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
  {{- if not $data }}
    {{- $lines := "" }}
    {{- range $who, $scopes := dict "grafana" "read,write" "agent" "write" "metrics" "metrics" "peer" "admin" }}
      {{- $token := printf "fornax_%s" (randAlphaNum 40) }}
      {{- $_ := set $data (printf "%s-token" $who) (b64enc $token) }}
      {{- $lines = printf "%s%s %s * sha256:%s\n" $lines $who $scopes (sha256sum $token) }}
    {{- end }}
    {{- $_ := set $data "credentials" (b64enc $lines) }}
    {{- $_ := set .Values "_tokensAreNew" true }}
  {{- end }}
  {{- $_ := set .Values "_tokens" $data }}
{{- end }}
{{- toYaml .Values._tokens }}
{{- end }}

{{/* The value of --allowed-hosts: the names of the Services and the Ingress that a server without
     credentials would otherwise refuse. */}}
{{- define "fornax.hosts" -}}
{{- $hosts := list }}
{{- range $role := list "writer" "querier" }}
  {{- $name := printf "%s.%s" (include "fornax.serviceName" (list $ $role)) $.Release.Namespace }}
  {{- $hosts = concat $hosts (list $name (printf "%s.svc.%s" $name $.Values.clusterDomain)) }}
{{- end }}
{{- if (.Values.ingress).enabled }}
  {{- $hosts = concat $hosts (.Values.ingress.hosts | default list) }}
{{- end }}
{{- uniq $hosts | join "," }}
{{- end }}
