{{/* Both take (list $ COMPONENT). */}}
{{- define "fornax.args" -}}
{{- $root := first . }}
{{- $component := last . }}
{{- $values := $root.Values }}
{{- $name := include "fornax.fullname" $root }}
{{- $bucket := include "fornax.bucket" $root }}
{{- $authSecret := include "fornax.authSecret" . }}
{{- $flags := dict "http" ":4040" "grpc" ":9095" "role" (ternary "all" $component (eq $component "single")) }}
{{- if $bucket }}
  {{- $_ := set $flags "bucket" $bucket }}
{{- else if eq $component "single" }}
  {{- $_ := set $flags "data" "/var/lib/fornax/data" }}
{{- end }}
{{- if and ($values.pyroscope).bucket (has $component (list "single" "querier")) }}
  {{- $_ := set $flags "pyroscope-bucket" ($values.pyroscope).bucket }}
  {{- $_ := set $flags "cut-over" ($values.pyroscope).cutOver }}
{{- end }}
{{- if and ($values.scrape).targets (has $component (list "single" "writer")) }}
  {{- $_ := set $flags "scrape" ($values.scrape).targets }}
  {{- with ($values.scrape).interval }}
    {{- $_ := set $flags "scrape-interval" . }}
  {{- end }}
{{- end }}
{{- if hasKey (($values.serviceAccount).annotations | default dict) "iam.gke.io/gcp-service-account" }}
  {{- $_ := set $flags "cloud-metadata" true }}
{{- end }}
{{- if and ($values.remoteWrite).url (has $component (list "single" "querier")) }}
  {{- $_ := set $flags "remote-write-url" $values.remoteWrite.url }}
  {{- if $values.remoteWrite.username }}
    {{- $_ := set $flags "remote-write-username" $values.remoteWrite.username }}
    {{- $_ := set $flags "remote-write-password-file" "/etc/fornax/remote-write/password" }}
  {{- else if $values.remoteWrite.existingSecret }}
    {{- $_ := set $flags "remote-write-token-file" "/etc/fornax/remote-write/token" }}
  {{- end }}
{{- end }}
{{- if $values.limits }}
  {{- $_ := set $flags "limits-file" "/etc/fornax/limits/limits.yaml" }}
{{- end }}
{{- if $authSecret }}
  {{- $_ := set $flags "auth-file" "/etc/fornax/auth/credentials" }}
{{- end }}
{{- if has $component (list "single" "writer") }}
  {{- with include "fornax.anonymousPush" . }}
    {{- $_ := set $flags "anonymous-push" . }}
  {{- end }}
{{- end }}
{{- if not (or $authSecret (include "fornax.hasOwnAuth" .) (include "fornax.sets" (append . "allowed-hosts"))) }}
  {{- $_ := set $flags "allowed-hosts" (include "fornax.hosts" $root) }}
{{- end }}
{{- if $values.tls.existingSecret }}
  {{- $_ := set $flags "tls-cert" "/etc/fornax/tls/tls.crt" }}
  {{- $_ := set $flags "tls-key" "/etc/fornax/tls/tls.key" }}
{{- end }}
{{- if eq $component "querier" }}
  {{- $_ := set $flags "peers" (printf "dns:///%s-peers.%s.svc.%s.:9095" $name $root.Release.Namespace $values.clusterDomain) }}
  {{- if $authSecret }}
    {{- $_ := set $flags "peer-token-file" "/etc/fornax/auth/peer-token" }}
  {{- end }}
  {{- if $values.tls.existingSecret }}
    {{- $_ := set $flags "peer-ca" "/etc/fornax/tls/ca.crt" }}
    {{- $_ := set $flags "peer-server-name" (include "fornax.serverName" $root) }}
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
{{- $bucket := include "fornax.bucket" $root }}
{{- $authSecret := include "fornax.authSecret" . }}
{{- $hasTokens := include "fornax.usesTokens" . }}
{{- $remoteSecret := and (has $component (list "single" "querier")) ($values.remoteWrite).existingSecret }}
{{- $labels := deepCopy ($values.podLabels | default dict) }}
{{- if hasKey (($values.serviceAccount).annotations | default dict) "azure.workload.identity/client-id" }}
  {{- $_ := set $labels "azure.workload.identity/use" "true" }}
{{- end }}
{{- $annotations := deepCopy ($values.podAnnotations | default dict) }}
{{- if and $hasTokens (include "fornax.seesCluster" $root) }}
  {{- $_ := set $annotations "checksum/tokens" (include "fornax.tokens" $root | sha256sum) }}
{{- end }}
{{- $keys := $values.s3.existingSecret }}
{{- if $values.s3.accessKeyId }}
  {{- $keys = printf "%s-s3" (include "fornax.fullname" $root) }}
  {{- $_ := set $annotations "checksum/s3" (list $values.s3.accessKeyId $values.s3.secretAccessKey | toJson | sha256sum) }}
{{- end -}}
metadata:
  labels:
    {{- include "fornax.labels" . | nindent 4 }}
    {{- with $labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- with $annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  automountServiceAccountToken: false
  enableServiceLinks: false # their FORNAX_ variables could be taken for flags
  terminationGracePeriodSeconds: {{ $values.terminationGracePeriodSeconds }}
  securityContext: {{- toYaml $values.podSecurityContext | nindent 4 }}
  {{- with include "fornax.serviceAccountName" $root }}
  serviceAccountName: {{ quote . }}
  {{- end }}
  {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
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
      image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default $root.Chart.AppVersion | toJson | trimAll `"`) | quote }}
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
        {{- with ($values.azure).account }}
        - {name: AZURE_STORAGE_ACCOUNT, value: {{ quote . }}}
        {{- end }}
        {{- with $values.extraEnv }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with list $keys ($values.gcs).existingSecret ($values.azure).existingSecret | compact }}
      envFrom:
        {{- range . }}
        - secretRef: {name: {{ quote . }}}
        {{- end }}
      {{- end }}
      ports:
        - {name: http, containerPort: 4040}
        - {name: grpc, containerPort: 9095}
      readinessProbe:
        httpGet: {path: /ready, port: http, scheme: {{ $scheme }}}
        periodSeconds: 2
        timeoutSeconds: 2
      # Not /ready, which fails while the storage does: a restart would not help.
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
        {{- if and (eq $component "single") (not $bucket) }}
        - {name: data, mountPath: /var/lib/fornax}
        {{- end }}
        {{- /* No mount has a subPath, because Kubernetes would then not update its files. */}}
        {{- range $part, $isUsed := dict "auth" $authSecret "tls" $values.tls.existingSecret "limits" $values.limits "remote-write" $remoteSecret }}
        {{- if $isUsed }}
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
    {{- with $authSecret }}
    - name: auth
      secret:
        secretName: {{ quote . }}
        {{- if $hasTokens }}
        items:
          - {key: credentials, path: credentials}
          {{- if eq $component "querier" }}
          - {key: peer-token, path: peer-token}
          {{- end }}
        {{- end }}
    {{- end }}
    {{- with $values.tls.existingSecret }}
    - {name: tls, secret: {secretName: {{ quote . }}}}
    {{- end }}
    {{- with $remoteSecret }}
    - {name: remote-write, secret: {secretName: {{ quote . }}}}
    {{- end }}
    {{- if $values.limits }}
    - {name: limits, configMap: {name: {{ include "fornax.fullname" $root }}-limits}}
    {{- end }}
    {{- with $values.extraVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
