{{- if eq (include "fornax.mode" .) "cluster" }}
{{- $name := include "fornax.fullname" . }}
{{- $querier := list . "querier" }}
# Its name resolves to the queriers that are ready, which is how they find each other.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-peers
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "fornax.labels" $querier | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "fornax.selector" $querier | nindent 4 }}
  ports:
    - {name: grpc, port: 9095, targetPort: grpc}
{{- with .Values.querier.autoscaling }}
{{- if .enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ $name }}-querier
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "fornax.labels" $querier | nindent 4 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}-querier}
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics:
    {{- /* With the whole pod's CPU as its metric, the autoscaler stops if a sidecar has no request. */}}
    {{- if semverCompare ">=1.27.0-0" $.Capabilities.KubeVersion.Version }}
    - type: ContainerResource
      containerResource:
        container: fornax
    {{- else }}
    - type: Resource
      resource:
    {{- end }}
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .targetCPUUtilizationPercentage }}}
  behavior:
    scaleDown: # slowly, because each pod that stops takes its cache with it
      stabilizationWindowSeconds: 900
      policies:
        - {type: Pods, value: 1, periodSeconds: 300}
{{- end }}
{{- end }}
{{- end }}
