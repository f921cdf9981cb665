# docs/helm.md explains the chart. FULLNAME below is `fornax` for a release of that name.

# single: one pod does everything. It has a volume unless `bucket` is set.
# cluster: writers, queriers and a compactor keep all their state in `bucket`. If only
#   pyroscope.bucket is set, the cluster has only queriers.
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

# The tenants' limits, in the format of docs/limits.md. Pods apply a change without a restart.
limits: {}

bucket: "" # s3://NAME/PREFIX, gs://NAME/PREFIX or azure://CONTAINER/PREFIX

s3:
  bucket: "" # another name for bucket
  region: ""
  endpoint: "" # for a store other than AWS
  # A Secret of AWS_ variables: AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and any others.
  existingSecret: ""
  # Or give the keys here, and the chart makes that Secret.
  accessKeyId: ""
  secretAccessKey: ""

# With workload identity, gcs and azure need no Secret: see serviceAccount.
gcs:
  existingSecret: "" # a Secret of variables: GOOGLE_CREDENTIALS, the JSON of a service account's key
azure:
  account: "" # the storage account
  existingSecret: "" # a Secret of variables, such as AZURE_STORAGE_KEY

pyroscope:
  # Pyroscope's bucket, which fornax only reads. Give a URL as for `bucket`, which is reached with
  # the settings above, or a directory from extraVolumeMounts.
  bucket: ""
  # If fornax has its own store too: a list of [SERVICE=]TIME, as for --cut-over.
  cutOver: []

# Go programs whose /debug/pprof the writers fetch. Only one writer at a time scrapes a pod.
scrape:
  # A list of NAME=URL, as for --scrape. api=dns://api-pods.shop.svc.cluster.local.:6060 scrapes
  # every pod of a headless service. For a password write $(VARIABLE), and set that variable from
  # a Secret in extraEnv.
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
  # Your own Secret, in place of the generated one. Argo CD and `helm template` need this. Its keys:
  #   credentials    the lines that `fornax token` prints
  #   peer-token     in a cluster: the secret of a line with the admin scope
  #   metrics-token  with serviceMonitor: the secret of a line with the metrics scope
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
  # Whether the Ingress also leads to a cluster's writers. In mode single it always takes pushes.
  pushes: false
  pathType: Prefix # or ImplementationSpecific, if the controller refuses the dots in the writers' paths

# Who may reach the pods. Each list holds NetworkPolicy peers. In mode single, all three apply.
networkPolicy:
  enabled: false
  pushFrom: [{namespaceSelector: {}}] # may reach the writers; by default, any namespace
  queryFrom: [{podSelector: {}}] # may reach the queriers; add Grafana and the ingress controller
  metricsFrom: [] # may reach every pod's HTTP port; add Prometheus

# serviceMonitor and prometheusRule are for the Prometheus Operator, which selects them by label.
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
  # For workload identity: eks.amazonaws.com/role-arn; iam.gke.io/gcp-service-account, which also
  # sets --cloud-metadata; or azure.workload.identity/client-id, which also labels the pods for AKS.
  annotations: {}

# Each pod sizes its cache, its recent data and its thread pool from its resource limits.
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
    shutdown-delay: 10s # gives its peers time to learn through DNS that it is stopping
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

# The remaining values apply to every pod.

# This must cover --shutdown-delay, --shutdown-timeout, and the time to write the last block.
terminationGracePeriodSeconds: 60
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
