{{- if include "fornax.makesTokens" . }}
{{- if not (include "fornax.seesCluster" .) }}
# Helm could not ask a cluster, so these tokens are new, and will differ next time. The cluster
# refuses to replace the tokens that it has. Keep this out of git, and see auth.existingSecret.
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "fornax.fullname" . }}-tokens
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "fornax.labels" (list . "tokens") | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep # as the volume is kept
immutable: true
data: {{- include "fornax.tokens" . | nindent 2 }}
{{- end }}
