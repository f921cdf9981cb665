# single: one pod that does everything, with a volume unless s3.bucket is set.
# cluster: writers, queriers and a compactor, which keep all their state in s3.bucket. With
#   pyroscope.bucket and no s3.bucket, queriers alone.
mode: "" # by default cluster if pyroscope.bucket is set, and otherwise single

# No image is published: build the Dockerfile, and push it where your nodes can pull it.
image:
  repository: fornax
  tag: "" # by default the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Flags of `fornax serve` for every pod, such as {retention: 14d, multi-tenant: true}.
# A role's own flags, below, win over these.
flags: {}

s3:
  bucket: "" # s3://NAME/PREFIX
  region: ""
  endpoint: "" # for a store other than AWS
  # A Secret of AWS_ variables: AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and any others.
  existingSecret: ""
  # Or the keys themselves, of which the chart makes such a Secret.
  accessKeyId: ""
  secretAccessKey: ""

pyroscope:
  # Its bucket, which is only read: s3://NAME/PREFIX, with the region, endpoint and keys above, or
  # a directory from extraVolumeMounts.
  bucket: ""
  # Beside a store: each a [SERVICE=]TIME, as for --cut-over.
  cutOver: []

# Go programs whose /debug/pprof the writers fetch. Only one writer at a time scrapes a pod.
scrape:
  # Each a NAME=URL, as for --scrape: api=dns://api-pods.shop.svc.cluster.local.:6060 is every pod
  # of a headless service. For a password write $(NAME), with NAME from a Secret in extraEnv.
  targets: []
  interval: "" # by default 15s

auth:
  # A Secret with `credentials`, the lines that `fornax token` prints. A cluster also needs
  # `peer-token`, the secret of a line with the admin scope.
  existingSecret: ""

tls:
  # A Secret with tls.crt and tls.key. A cluster also needs ca.crt, by which peers trust each other.
  existingSecret: ""
  # What the certificate names, for peers to check; by default FULLNAME-querier.NAMESPACE.svc.
  serverName: ""

service:
  type: ClusterIP
  annotations: {}

# The cache, the heads and the threads are sized from each pod's limits.
single:
  flags: {}
  resources:
    requests: {cpu: 500m, memory: 2Gi}
    limits: {cpu: 2, memory: 2Gi}
  volume:
    size: 20Gi
    storageClass: ""

writer:
  replicas: 2
  flags:
    shutdown-delay: 5s
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {cpu: 2, memory: 1Gi}
  maxUnavailable: 1

querier:
  replicas: 2 # without autoscaling
  flags:
    shutdown-delay: 10s # its peers learn through DNS that it is going
  resources:
    requests: {cpu: 1, memory: 4Gi}
    limits: {cpu: 4, memory: 4Gi}
  maxUnavailable: 1
  autoscaling:
    enabled: true
    minReplicas: 2
    maxReplicas: 8
    targetCPUUtilizationPercentage: 70

compactor:
  replicas: 1 # more are safe, but do the same work
  flags: {}
  resources:
    requests: {cpu: 250m, memory: 2Gi}
    limits: {cpu: 2, memory: 2Gi}

# For every pod.
terminationGracePeriodSeconds: 60 # --shutdown-delay, --shutdown-timeout, and a writer's last seal
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
serviceAccountName: ""
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
extraContainers: [] # such as a sidecar that keeps AWS_SHARED_CREDENTIALS_FILE fresh

fullnameOverride: ""
clusterDomain: cluster.local
