# values.schema.json refuses any key that is not here. Times are seconds.

# A name on the Hugging Face hub, or a folder in one of `volumes`.
model: HuggingFaceTB/SmolLM2-135M-Instruct

image:
  repository: baton
  tag: "" # By default `cuda` with gpu.enabled, and otherwise `cpu`.
  pullPolicy: IfNotPresent
  pullSecrets: []

# Baton's flags without their dashes, such as `revision: v2` or `enable-prefix-caching: false`.
# A role's own `flags` win. Those that the chart sets are refused.
flags: {} # For every role.
nodeFlags: {} # For prefill and decode.

blockSize: 16 # Raised for both roles to what either's context parallelism needs.
allowUnlikeNumerics: false # Lets unlike roles pair, and gives up bit equality.
logFormat: json

drainTimeout: 300 # No update or eviction cuts a request that is shorter.
startupTimeout: 1800 # For a pod to download and load the model.
dnsCacheSeconds: 30 # An old pod stays this long after its successor is ready.

router:
  replicas: 2
  flags: {}
  drainDelay: 5 # For load balancers to stop sending to a router that ends.
  grpcMaxConnectionAge: 300 # Then a client connects anew. No stream is cut. 0 means never.
  resources:
    requests: {cpu: 1, memory: 512Mi}
    limits: {memory: 2Gi}
  # The target is open requests for each pod.
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 8, target: 1000}
  disruptionBudget: {enabled: true, maxUnavailable: 1}
  podAnnotations: {}
  podLabels: {}
  scheduling: {} # nodeSelector, tolerations, affinity, topologySpreadConstraints, priorityClassName.

prefill:
  replicas: 1 # With 0 and no autoscaling, decode nodes compute the prompts.
  flags: {}
  speculativeConfig: {}
  # A pod has tensorParallelSize x contextParallelSize ranks.
  tensorParallelSize: 1
  contextParallelSize: 1
  interleaveSize: 1
  # On a CPU, the limits also decide the number of threads and the size of the KV cache.
  resourcesPerRank:
    requests: {cpu: 2, memory: 4Gi}
    limits: {cpu: 2, memory: 4Gi}
  rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  # The target is queued prompt tokens for each pod, counting those that decode nodes took over.
  autoscaling: {enabled: false, minReplicas: 1, maxReplicas: 8, target: 8192}
  disruptionBudget: {enabled: true, maxUnavailable: 1}
  podAnnotations: {}
  podLabels: {}
  scheduling: {}

decode:
  replicas: 2
  flags: {}
  speculativeConfig: {}
  tensorParallelSize: 1
  contextParallelSize: 1
  interleaveSize: 1
  resourcesPerRank:
    requests: {cpu: 2, memory: 4Gi}
    limits: {cpu: 2, memory: 4Gi}
  rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  # The target is the share of a pod's KV blocks that requests hold.
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 8, target: 0.7}
  disruptionBudget: {enabled: true, maxUnavailable: 1}
  podAnnotations: {}
  podLabels: {}
  scheduling: {}

gpu:
  enabled: false # One for each rank.
  resource: nvidia.com/gpu
  runtimeClassName: ""
shmPerRank: 1Gi # /dev/shm of a node. What is used of it counts as the pod's memory.
nccl: # The environment of GPU nodes.
  NCCL_SOCKET_IFNAME: eth0
rdma:
  enabled: false # Needs a namespace of the privileged Pod Security profile.
  resources: {} # For each node's pod, as your device plugin names them: `rdma/hca: 1`.

cache:
  existingClaim: "" # A ReadWriteMany claim. Without one, each pod downloads into an emptyDir.
hubToken:
  existingSecret: ""
  key: token

# Without an existingSecret, each of these three is generated at install and kept by upgrades.
apiKey:
  enabled: true
  existingSecret: ""
  key: api-key # One API key on each line.
tls: # For clients. The Secret has tls.crt and tls.key.
  enabled: true
  existingSecret: ""
  extraHosts: [] # DNS names for a generated certificate, beside the Services' and localhost.
clusterTls: # Mutual, between roles. The Secret also has ca.crt, of a CA that signs nothing else.
  enabled: true
  existingSecret: ""

service:
  type: ClusterIP
  annotations: {}
clusterDomain: cluster.local
host: 0.0.0.0 # "::" in an IPv6 cluster.
networkPolicy:
  enabled: true
  metricsFrom: # Who may read the nodes' metrics.
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}

# The first two need the Prometheus Operator. Give them the labels that your Prometheus selects.
podMonitor: {enabled: false, labels: {}, interval: 15s}
prometheusRule: {enabled: false, labels: {}}
dashboards:
  enabled: false
  labels: {grafana_dashboard: "1"}
keda: # Where a role's `autoscaling` finds the series, with the labels that the PodMonitor gives.
  prometheusAddress: http://prometheus-operated.monitoring.svc:9090
  authModes: "" # Such as `bearer`, with the name of a TriggerAuthentication below.
  authenticationRef: {}

# For every pod.
env: {}
volumes: []
volumeMounts: []
serviceAccountName: ""
