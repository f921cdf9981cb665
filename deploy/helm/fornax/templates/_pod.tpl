{{/* Both take (list $ COMPONENT). */}}
{{- define "fornax.args" -}}
{{- $root := first . }}
{{- $component := last . }}
{{- $values := $root.Values }}
{{- $name := include "fornax.fullname" $root }}
{{- $flags := dict "http" ":4040" "grpc" ":9095" "role" (ternary "all" $component (eq $component "single")) }}
{{- if $values.s3.bucket }}
  {{- $_ := set $flags "bucket" $values.s3.bucket }}
{{- else if eq $component "single" }}
  {{- $_ := set $flags "data" "/var/lib/fornax/data" }}
{{- end }}
{{- if and $values.pyroscope.bucket (has $component (list "single" "querier")) }}
  {{- $_ := set $flags "pyroscope-bucket" $values.pyroscope.bucket }}
  {{- $_ := set $flags "cut-over" $values.pyroscope.cutOver }}
{{- end }}
{{- if and $values.scrape.targets (has $component (list "single" "writer")) }}
  {{- $_ := set $flags "scrape" $values.scrape.targets }}
  {{- with $values.scrape.interval }}
    {{- $_ := set $flags "scrape-interval" . }}
  {{- end }}
{{- end }}
{{- if $values.auth.existingSecret }}
  {{- $_ := set $flags "auth-file" "/etc/fornax/auth/credentials" }}
{{- end }}
{{- if $values.tls.existingSecret }}
  {{- $_ := set $flags "tls-cert" "/etc/fornax/tls/tls.crt" }}
  {{- $_ := set $flags "tls-key" "/etc/fornax/tls/tls.key" }}
{{- end }}
{{- if eq $component "querier" }}
  {{- $_ := set $flags "peers" (printf "dns:///%s-peers.%s.svc.%s.:9095" $name $root.Release.Namespace $values.clusterDomain) }}
  {{- if $values.auth.existingSecret }}
    {{- $_ := set $flags "peer-token-file" "/etc/fornax/auth/peer-token" }}
  {{- end }}
  {{- if $values.tls.existingSecret }}
    {{- $_ := set $flags "peer-ca" "/etc/fornax/tls/ca.crt" }}
    {{- $_ := set $flags "peer-server-name" ($values.tls.serverName | default (printf "%s-querier.%s.svc" $name $root.Release.Namespace)) }}
  {{- end }}
{{- end }}
{{- range list $values.flags (get $values $component).flags }}
  {{- range $flag, $value := . }}
    {{- $_ := set $flags $flag $value }}
  {{- end }}
{{- end -}}
- serve
{{- range $flag, $given := $flags }}
{{- range $value := ternary $given (list $given) (kindIs "slice" $given) }}
  {{- if kindIs "bool" $value }}
    {{- if $value }}
- {{ printf "--%s" $flag | quote }}
    {{- end }}
  {{- else if kindIs "string" $value }}
- {{ printf "--%s=%s" $flag $value | quote }}
  {{- else if not (kindIs "invalid" $value) }}
    {{- /* As JSON, since %v would make 2e+07 of a large number. */}}
- {{ printf "--%s=%s" $flag (toJson $value) | quote }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- define "fornax.pod" -}}
{{- $root := first . }}
{{- $component := last . }}
{{- $values := $root.Values }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty $values.tls.existingSecret) }}
{{- $annotations := deepCopy $values.podAnnotations }}
{{- $keys := $values.s3.existingSecret }}
{{- if $values.s3.accessKeyId }}
  {{- $keys = printf "%s-s3" (include "fornax.fullname" $root) }}
  {{- $_ := set $annotations "checksum/s3" (list $values.s3.accessKeyId $values.s3.secretAccessKey | toJson | sha256sum) }}
{{- end -}}
metadata:
  labels:
    {{- include "fornax.labels" . | nindent 4 }}
    {{- with $values.podLabels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- with $annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  automountServiceAccountToken: false
  enableServiceLinks: false # they would be FORNAX_ variables, as flags are
  terminationGracePeriodSeconds: {{ $values.terminationGracePeriodSeconds }}
  securityContext: {{- toYaml $values.podSecurityContext | nindent 4 }}
  {{- range $key := list "serviceAccountName" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
  {{- with get $values $key }}
  {{ $key }}: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- end }}
  {{- if ne $component "single" }}
  topologySpreadConstraints:
    - topologyKey: kubernetes.io/hostname
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- include "fornax.selector" . | nindent 10 }}
  {{- end }}
  containers:
    - name: fornax
      image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default $root.Chart.AppVersion | toString) | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      args: {{- include "fornax.args" . | nindent 8 }}
      env:
        - {name: XDG_CACHE_HOME, value: /tmp} # for Graphviz's list of fonts
        {{- with $values.s3.region }}
        - {name: AWS_REGION, value: {{ quote . }}}
        {{- end }}
        {{- with $values.s3.endpoint }}
        - {name: AWS_ENDPOINT_URL, value: {{ quote . }}}
        {{- end }}
        {{- with $values.extraEnv }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with $keys }}
      envFrom:
        - secretRef: {name: {{ quote . }}}
      {{- end }}
      ports:
        - {name: http, containerPort: 4040}
        - {name: grpc, containerPort: 9095}
      readinessProbe:
        httpGet: {path: /ready, port: http, scheme: {{ $scheme }}}
        periodSeconds: 2
        timeoutSeconds: 2
      # Not /ready, which fails while the storage does: a restart would not mend that.
      livenessProbe:
        httpGet: {path: /api/v1/status/buildinfo, port: http, scheme: {{ $scheme }}}
        periodSeconds: 10
        timeoutSeconds: 5
      startupProbe:
        httpGet: {path: /api/v1/status/buildinfo, port: http, scheme: {{ $scheme }}}
        periodSeconds: 2
        failureThreshold: 150
      resources: {{- toYaml (get $values $component).resources | nindent 8 }}
      securityContext: {{- toYaml $values.securityContext | nindent 8 }}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- if and (eq $component "single") (not $values.s3.bucket) }}
        - {name: data, mountPath: /var/lib/fornax}
        {{- end }}
        {{- range $part := list "auth" "tls" }}
        {{- if (get $values $part).existingSecret }}
        - {name: {{ $part }}, mountPath: /etc/fornax/{{ $part }}, readOnly: true}
        {{- end }}
        {{- end }}
        {{- with $values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    {{- with $values.extraContainers }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  volumes:
    - {name: tmp, emptyDir: {sizeLimit: 16Gi}} # for debug files on their way in
    {{- range $part := list "auth" "tls" }}
    {{- with (get $values $part).existingSecret }}
    - {name: {{ $part }}, secret: {secretName: {{ quote . }}}}
    {{- end }}
    {{- end }}
    {{- with $values.extraVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
