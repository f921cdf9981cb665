{{- /* The schema accepts the values of Pyroscope's chart, so that this can refuse them with advice. */}}
{{- $inPlaceOf := dict
  "agent" "Grafana Agent's own chart"
  "alloy" "Alloy's own chart, or scrape.targets"
  "architecture" "mode"
  "httpRoute" "ingress, or a route of your own to the services"
  "minio" "MinIO's own chart, with bucket and s3.endpoint"
  "pyroscope.cluster_domain" "clusterDomain"
  "pyroscope.components" "mode: cluster, with writer, querier and compactor"
  "pyroscope.config" "flags, as in flags.retention: 90d, with bucket and limits"
  "pyroscope.structuredConfig" "flags, as in flags.retention: 90d, with bucket and limits"
  "pyroscope.extraArgs" "flags, as in flags.retention: 90d"
  "pyroscope.extraCustomEnvVars" "extraEnv"
  "pyroscope.extraEnvFrom" "extraEnv, or s3.existingSecret"
  "pyroscope.extraEnvVars" "extraEnv"
  "pyroscope.extraLabels" "podLabels"
  "pyroscope.nameOverride" "fullnameOverride"
  "pyroscope.persistence" "single.volume"
  "pyroscope.podDisruptionBudget" "writer.maxUnavailable and querier.maxUnavailable"
  "pyroscope.replicaCount" "mode: cluster, with writer.replicas and querier.autoscaling"
  "pyroscope.resources" "single.resources, or each role's"
  "pyroscope.tenantOverrides" "limits"
}}
{{- range list "affinity" "extraContainers" "extraVolumeMounts" "extraVolumes" "fullnameOverride" "image"
    "imagePullSecrets" "nodeSelector" "podAnnotations" "podSecurityContext" "securityContext" "service"
    "serviceAccount" "tolerations" }}
  {{- $_ := set $inPlaceOf (printf "pyroscope.%s" .) (printf "%s, at the top" .) }}
{{- end }}
{{- $given := pick .Values "agent" "alloy" "architecture" "httpRoute" "minio" | keys }}
{{- range omit (.Values.pyroscope | default dict) "bucket" "cutOver" | keys }}
  {{- $given = append $given (printf "pyroscope.%s" .) }}
{{- end }}
{{- $lines := "" }}
{{- range sortAlpha $given }}
  {{- $lines = printf "%s\n  for %s, use %s" $lines . (get $inPlaceOf . | default "nothing") }}
{{- end }}
{{- with $lines }}
  {{- fail (printf "these are values of Pyroscope's chart, and would do nothing here:%s" .) }}
{{- end }}
