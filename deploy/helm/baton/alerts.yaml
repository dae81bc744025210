# A plain Prometheus rule file. It needs the target labels namespace, release, component and pod.
# Each selector has one matcher on the component, beside which the chart puts those of its release.
groups:
  - name: baton.service
    rules:
      - alert: BatonRoleUnreachable
        expr: |
          max by (namespace, release, component) (up{component=~"router|prefill|decode"}) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus reaches no {{ $labels.component }} pod of {{ $labels.release }}."
          description: >-
            Other alerts and autoscaling are blind to them. If the pods are ready, networkPolicy.metricsFrom must
            admit Prometheus. If they restart, their last log names the cause, such as a bad certificate.

      - alert: BatonNoRouter
        expr: |
          count by (namespace, release) (baton_build_info{component=~"prefill|decode"})
            unless count by (namespace, release) (baton_build_info{component="router"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No router of {{ $labels.release }} answers."
          description: >-
            Clients cannot connect. Read the router pods' events and their last log. A router exits at
            start-up, and names the cause, if it cannot read its key, a certificate or the model's config.

      - alert: BatonNoDecodeNode
        expr: |
          max by (namespace, release) (baton_nodes{component="router", role="decode", state="up"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No router of {{ $labels.release }} has a decode node."
          description: >-
            No request can be served. `baton status` gives each node's state, with the reason. If the decode
            pods are ready, check DNS, the NetworkPolicy and the cluster certificate.

      - alert: BatonRouterCutOff
        # In an update to another model, new routers have no node until one has loaded.
        expr: |
          max by (namespace, release, pod) (baton_nodes{component="router", role="decode", state="up"}) == 0
            and on (namespace, release) baton_nodes{component="router", role="decode", state="up"} > 0
        for: 45m
        labels: {severity: warning}
        annotations:
          summary: "The router {{ $labels.pod }} has no decode node, though others have."
          description: >-
            It is unready, and the others carry its share. Its /status gives the reason. Finish or roll back an
            update that is stuck; otherwise check DNS and the network on its host.

      - alert: BatonRequestsFailing
        expr: |
          sum by (namespace, release) (rate(baton_requests_total{component="router", outcome="failed"}[5m]))
            / sum by (namespace, release) (rate(baton_requests_total{component="router"}[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests to {{ $labels.release }} fail."
          description: >-
            The router's log has a line for each, with its error and the nodes of every attempt. If one node
            is in most of them, delete its pod.

      - alert: BatonOverloaded
        expr: |
          sum by (namespace, release) (rate(baton_requests_total{component="router", outcome="overloaded"}[5m]))
            / sum by (namespace, release) (rate(baton_requests_total{component="router"}[5m])) > 0.01
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.release }} refuses {{ $value | humanizePercentage }} of its requests."
          description: >-
            Queues are full, and clients get 429. Add replicas to the role whose requests wait on the cluster
            dashboard, or raise its autoscaling.maxReplicas. A longer queue only makes them wait longer.

      - alert: BatonSlowFirstToken
        expr: |
          histogram_quantile(0.9, sum by (namespace, release, le) (
            rate(baton_time_to_first_token_seconds_bucket{component="router"}[5m]))) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A tenth of the first tokens of {{ $labels.release }} take over {{ $value | humanizeDuration }}."
          description: >-
            The cluster dashboard shows where the time goes. Tokenizing: add routers. Queue: add nodes of the
            role whose requests wait. Prefill: look for a drop in cache hits, or give prefill more ranks.

  - name: baton.nodes
    rules:
      - alert: BatonNodesUnusable
        # A node is down while it loads, and may be refused during an update.
        expr: |
          max by (namespace, release, role, state) (baton_nodes{component="router", state=~"down|refused"}) > 0
        for: 45m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.release }} has {{ $labels.role }} nodes that stay {{ $labels.state }}."
          description: >-
            `baton status` gives the reason. If down, read the pod's events and log. If refused, the node has
            another model or version than the router: finish the update, or roll it back.

      - alert: BatonEngineStalled
        # The liveness probe soon restarts the node, so the alert outlasts the stall.
        expr: |
          max by (namespace, release, pod) (max_over_time(baton_node_stalled{component=~"prefill|decode"}[15m])) == 1
        labels: {severity: warning}
        annotations:
          summary: "The engine of {{ $labels.pod }} had work and made no progress."
          description: >-
            Its requests went on elsewhere. Look for GPU errors (Xid) in the host's kernel log, and cordon a host
            that repeats it. If a step can truly take that long, raise --stall-timeout.

      - alert: BatonDecodeNodesLost
        # One loss moves many requests within a minute or two, and is no reason to alert.
        expr: |
          sum by (namespace, release) (rate(baton_migrations_total{component="router", cause="failure"}[10m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "Requests of {{ $labels.release }} keep losing their decode node."
          description: >-
            They go on elsewhere after a pause. Look for decode pods that restart: out of memory, evicted, or on
            a faulty GPU. If none does, the network between routers and nodes drops connections.

      - alert: BatonKvNearlyFull
        expr: |
          avg by (namespace, release, component) (baton_kv_usage_ratio{component=~"prefill|decode"}) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Requests hold {{ $value | humanizePercentage }} of the KV on {{ $labels.release }}'s {{ $labels.component }} nodes."
          description: >-
            New requests wait for blocks, and running ones are preempted. Add replicas of that role, or double
            the pools with --kv-cache-dtype fp8.

  - name: baton.handoff
    rules:
      - alert: BatonPrefillFallbacks
        expr: |
          sum by (namespace, release, reason) (rate(baton_prefill_fallbacks_by_reason_total{component="decode"}[5m]))
            / on (namespace, release) group_left
          sum by (namespace, release) (rate(baton_handoffs_total{component="decode"}[5m])) > 0.02
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the handoffs of {{ $labels.release }} fall back: {{ $labels.reason }}."
          description: >-
            Decode nodes compute those prompts, which slows their streams. For `full`, add prefill nodes. For
            `preempted`, add decode nodes. Otherwise a decode node's log names the prefill node and the error:
            check that pod, the NetworkPolicy and NCCL_SOCKET_IFNAME.

      - alert: BatonSlowLink
        # Far slower than its like, or between GPUs and no faster than sockets.
        expr: |
          baton_kv_link_trial_bytes_per_second{component="decode"}
            < on (namespace, release, transport) group_left
              quantile by (namespace, release, transport) (0.5, baton_kv_link_trial_bytes_per_second{component="decode"}) / 4
          or baton_kv_link_trial_bytes_per_second{component="decode", transport="nccl"} < 3e9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.transport }} link from {{ $labels.peer }} to {{ $labels.pod }} measured {{ $value | humanize }}B/s."
          description: >-
            With NCCL_DEBUG=INFO, the pods' logs show whether NCCL fell back to sockets: then check rdma.enabled
            and `ibv_devinfo`. Otherwise check the two hosts' network. A link is measured when it comes up, so
            delete either pod to measure again.

      - alert: BatonKvArrivesLate
        expr: |
          histogram_quantile(0.9, sum by (namespace, release, le) (
            rate(baton_decoder_start_delay_seconds_bucket{component="decode"}[5m]))) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A tenth of the streams of {{ $labels.release }} wait over {{ $value | humanizeDuration }} for their KV."
          description: >-
            Links carry KV more slowly than prefill makes it, so replies pause after their first token. The roles
            dashboard shows the links' rates. Use RDMA, or halve the bytes with --kv-cache-dtype fp8.
