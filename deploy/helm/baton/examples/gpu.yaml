# A 70B model on four GPUs for each node, monitored and autoscaled. It needs NVIDIA's device plugin,
# the Prometheus Operator, KEDA, and the Secret and the claim that are named here.
model: meta-llama/Llama-3.3-70B-Instruct
hubToken: {existingSecret: hub-token}
cache: {existingClaim: models}
gpu: {enabled: true}
nodeFlags:
  max-model-len: 32768
prefill:
  tensorParallelSize: 4
  resourcesPerRank: &rank
    requests: {cpu: 4, memory: 24Gi}
    limits: {cpu: 8, memory: 24Gi}
  autoscaling: {enabled: true, maxReplicas: 4}
  scheduling: &gpu-hosts
    tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
decode:
  tensorParallelSize: 4
  speculativeConfig: {method: ngram}
  resourcesPerRank: *rank
  autoscaling: {enabled: true, maxReplicas: 4}
  scheduling: *gpu-hosts
podMonitor: {enabled: true}
prometheusRule: {enabled: true}
dashboards: {enabled: true}
