# single: one pod that does everything, with a volume unless bucket is set.
# cluster: writers, queriers and a compactor, which keep all their state in bucket. With only
#   pyroscope.bucket, queriers alone.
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

# The file of docs/limits.md, as it is. Pods take a change in without a restart.
limits: {}

bucket: "" # s3://NAME/PREFIX, gs://NAME/PREFIX or azure://CONTAINER/PREFIX

s3:
  bucket: "" # another name for bucket
  region: ""
  endpoint: "" # for a store other than AWS
  # A Secret of AWS_ variables: AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and any others.
  existingSecret: ""
  # Or the keys themselves, of which the chart makes such a Secret.
  accessKeyId: ""
  secretAccessKey: ""

# With a cloud's identity these need no Secret: see serviceAccount.
gcs:
  existingSecret: "" # a Secret of variables: GOOGLE_CREDENTIALS, the JSON of a service account's key
azure:
  account: "" # the storage account
  existingSecret: "" # a Secret of variables, such as AZURE_STORAGE_KEY

pyroscope:
  # Its bucket, which is only read: a URL as for bucket, reached with the settings above, or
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

# Where the queriers send the metrics of recording rules.
remoteWrite:
  url: "" # such as http://prometheus.monitoring.svc:9090/api/v1/write
  existingSecret: "" # a Secret with `token`, or with `password` if there is a username
  username: ""

auth:
  # Reading needs a token. The chart makes the tokens, once, in the Secret FULLNAME-tokens. With
  # false and no existingSecret, whatever can reach the pods can read, write and change settings.
  generate: true
  # In their place, a Secret with `credentials`, the lines that `fornax token` prints. A cluster also
  # needs `peer-token`, the secret of a line with the admin scope, and serviceMonitor `metrics-token`,
  # that of one with the metrics scope. Argo CD and `helm template` need this: see docs/helm.md.
  existingSecret: ""
  # Whether agents may push without a token: true, false, or a list of the tenants that they may push
  # to. By default true with the chart's tokens, and false with existingSecret.
  anonymousPush: null

tls:
  # A Secret with tls.crt and tls.key. A cluster also needs ca.crt, by which peers trust each other.
  existingSecret: ""
  # What the certificate names, for peers to check; by default FULLNAME-querier.NAMESPACE.svc.
  serverName: ""

service:
  type: ClusterIP
  annotations: {}

ingress:
  enabled: false
  className: ""
  annotations: {}
  hosts: [] # such as [profiles.example.com]
  tls: [] # as in an Ingress: [{hosts: [profiles.example.com], secretName: profiles-tls}]
  # Whether a cluster's writers are behind it too. One pod always takes pushes where it takes queries.
  pushes: false
  pathType: Prefix # or ImplementationSpecific, if the controller refuses the dots in the writers' paths

# Who may reach the pods, each a list of a NetworkPolicy's peers. One pod lets in all three lists.
networkPolicy:
  enabled: false
  pushFrom: [{namespaceSelector: {}}] # the writers: from any namespace
  queryFrom: [{podSelector: {}}] # the queriers: from this one. Add Grafana's, and the ingress's
  metricsFrom: [] # every pod's HTTP port. Add Prometheus's

# These two are for the Prometheus Operator, which picks them by their labels.
serviceMonitor:
  enabled: false
  labels: {}
  interval: ""
  scrapeTimeout: ""
  relabelings: []
  metricRelabelings: []
  tlsConfig: {} # with tls.existingSecret; by default its ca.crt, and tls.serverName
prometheusRule: # the rules of alerts.yaml, for what serviceMonitor scrapes
  enabled: false
  labels: {}
  without: [] # the names of alerts to leave out

# The account that the pods run as. By default it is FULLNAME if serviceAccount.create is true, and
# otherwise the namespace's default account.
serviceAccountName: ""
serviceAccount:
  create: false
  # For a cloud's identity: eks.amazonaws.com/role-arn; iam.gke.io/gcp-service-account, which also
  # sets --cloud-metadata; or azure.workload.identity/client-id, which also labels the pods for AKS.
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
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
extraContainers: []

fullnameOverride: ""
clusterDomain: cluster.local
