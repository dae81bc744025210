# A small model on any cluster with about 3 spare cores and 6 GiB, which leaves room for an update.
model: HuggingFaceTB/SmolLM2-135M-Instruct
nodeFlags:
  max-model-len: 4096
router:
  resources:
    requests: {cpu: 100m, memory: 128Mi}
prefill:
  resourcesPerRank: &node
    requests: {cpu: 500m, memory: 1Gi}
    limits: {cpu: 2, memory: 2Gi}
decode:
  resourcesPerRank: *node
  speculativeConfig: {method: ngram}
