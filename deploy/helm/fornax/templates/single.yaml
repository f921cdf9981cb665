{{- if eq (include "fornax.mode" .) "single" }}
{{- $name := include "fornax.fullname" . }}
{{- $single := list . "single" }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "fornax.labels" $single | nindent 4 }}
spec:
  replicas: 1
  serviceName: {{ $name }}
  podManagementPolicy: Parallel # so that a pod that never got ready can be replaced by an upgrade
  {{- if semverCompare ">=1.35.0-0 <1.35.4-0" .Capabilities.KubeVersion.Version }}
  # These releases count that pod against maxUnavailable, and at 1 would wait for it for ever.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 2}
  {{- end }}
  selector:
    matchLabels: {{- include "fornax.selector" $single | nindent 6 }}
  template: {{- include "fornax.pod" $single | nindent 4 }}
  {{- if not (include "fornax.bucket" .) }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.single.volume.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.single.volume.size | quote }}}
  {{- end }}
---
{{ include "fornax.service" (append $single $name) }}
{{- end }}
