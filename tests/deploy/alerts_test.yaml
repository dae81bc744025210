# For `promtool test rules`. In each case the release `ill` must fire that alert and no other, and
# `well`, which comes close, must fire none. Samples are a minute apart.
rule_files: [../../deploy/helm/baton/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: BatonRoleUnreachable
    interval: 1m
    input_series:
      - {values: 1x15, series: 'up{release="ill", component="router"}'}
      - {values: 0x15, series: 'up{release="ill", component="decode"}'}
      - {values: 0x15, series: 'up{release="well", component="decode", pod="a"}'}
      - {values: 1x15, series: 'up{release="well", component="decode", pod="b"}'}
    promql_expr_test:
      - {expr: &firing 'count by (alertname, release) (ALERTS{alertstate="firing"})', eval_time: 9m, exp_samples: []}
      - expr: *firing
        eval_time: 11m
        exp_samples: [{value: 1, labels: '{alertname="BatonRoleUnreachable", release="ill"}'}]

  - name: BatonNoRouter
    interval: 1m
    input_series:
      - {values: 1x10, series: 'baton_build_info{release="ill", component="decode"}'}
      - {values: 1 1 1 stale, series: 'baton_build_info{release="ill", component="router"}'}
      - {values: 1x10, series: 'baton_build_info{release="well", component="decode"}'}
      - {values: 1 1 1 stale, series: 'baton_build_info{release="well", component="router", pod="a"}'}
      - {values: 1x10, series: 'baton_build_info{release="well", component="router", pod="b"}'}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - expr: *firing
        eval_time: 6m
        exp_samples: [{value: 1, labels: '{alertname="BatonNoRouter", release="ill"}'}]

  - name: BatonNoDecodeNode
    interval: 1m
    input_series:
      - {values: 0x50, series: 'baton_nodes{release="ill", component="router", role="decode", state="up"}'}
      - {values: 0x30 1x20, series: 'baton_nodes{release="well", component="router", pod="new", role="decode", state="up"}'}
      - {values: 2x50, series: 'baton_nodes{release="well", component="router", pod="old", role="decode", state="up"}'}
      - {values: 0x50, series: 'baton_nodes{release="well", component="router", role="prefill", state="up"}'}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: []}
      - expr: *firing
        eval_time: 46m
        exp_samples: [{value: 1, labels: '{alertname="BatonNoDecodeNode", release="ill"}'}]

  - name: BatonRouterCutOff
    interval: 1m
    input_series:
      - {values: 0x50, series: 'baton_nodes{release="ill", component="router", pod="a", role="decode", state="up"}'}
      - {values: 2x50, series: 'baton_nodes{release="ill", component="router", pod="b", role="decode", state="up"}'}
      - {values: 0x30 1x20, series: 'baton_nodes{release="well", component="router", pod="new", role="decode", state="up"}'}
      - {values: 2x50, series: 'baton_nodes{release="well", component="router", pod="old", role="decode", state="up"}'}
    promql_expr_test:
      - {expr: *firing, eval_time: 44m, exp_samples: []}
      - expr: *firing
        eval_time: 46m
        exp_samples: [{value: 1, labels: '{alertname="BatonRouterCutOff", release="ill"}'}]

  - name: BatonRequestsFailing
    interval: 1m
    input_series:
      - {values: 0+980x20, series: 'baton_requests_total{release="ill", component="router", outcome="finished"}'}
      - {values: 0+20x20, series: 'baton_requests_total{release="ill", component="router", outcome="failed"}'}
      - {values: 0+900x20, series: 'baton_requests_total{release="well", component="router", outcome="finished"}'}
      - {values: 0+95x20, series: 'baton_requests_total{release="well", component="router", outcome="invalid"}'}
      - {values: 0+5x20, series: 'baton_requests_total{release="well", component="router", outcome="failed"}'}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - expr: *firing
        eval_time: 10m
        exp_samples: [{value: 1, labels: '{alertname="BatonRequestsFailing", release="ill"}'}]

  - name: BatonOverloaded
    interval: 1m
    input_series:
      - {values: 0+980x20, series: 'baton_requests_total{release="ill", component="router", outcome="finished"}'}
      - {values: 0+20x20, series: 'baton_requests_total{release="ill", component="router", outcome="overloaded"}'}
      - {values: 0+995x20, series: 'baton_requests_total{release="well", component="router", outcome="finished"}'}
      - {values: 0+5x20, series: 'baton_requests_total{release="well", component="router", outcome="overloaded"}'}
    promql_expr_test:
      - {expr: *firing, eval_time: 9m, exp_samples: []}
      - expr: *firing
        eval_time: 15m
        exp_samples: [{value: 1, labels: '{alertname="BatonOverloaded", release="ill"}'}]

  - name: BatonSlowFirstToken
    interval: 1m
    input_series:
      - {values: 0+85x25, series: 'baton_time_to_first_token_seconds_bucket{release="ill", component="router", le="5"}'}
      - {values: 0+100x25, series: 'baton_time_to_first_token_seconds_bucket{release="ill", component="router", le="10"}'}
      - {values: 0+100x25, series: 'baton_time_to_first_token_seconds_bucket{release="ill", component="router", le="+Inf"}'}
      - {values: 0+95x25, series: 'baton_time_to_first_token_seconds_bucket{release="well", component="router", le="5"}'}
      - {values: 0+100x25, series: 'baton_time_to_first_token_seconds_bucket{release="well", component="router", le="10"}'}
      - {values: 0+100x25, series: 'baton_time_to_first_token_seconds_bucket{release="well", component="router", le="+Inf"}'}
    promql_expr_test:
      - {expr: *firing, eval_time: 14m, exp_samples: []}
      - expr: *firing
        eval_time: 20m
        exp_samples: [{value: 1, labels: '{alertname="BatonSlowFirstToken", release="ill"}'}]

  - name: BatonNodesUnusable
    interval: 1m
    input_series:
      - {values: 1x50, series: 'baton_nodes{release="ill", component="router", role="prefill", state="refused"}'}
      - {values: 1x30 0x20, series: 'baton_nodes{release="well", component="router", role="decode", state="down"}'}
      - {values: 1x50, series: 'baton_nodes{release="well", component="router", role="decode", state="draining"}'}
    promql_expr_test:
      - {expr: *firing, eval_time: 44m, exp_samples: []}
      - expr: *firing
        eval_time: 46m
        exp_samples: [{value: 1, labels: '{alertname="BatonNodesUnusable", release="ill"}'}]

  - name: BatonEngineStalled
    interval: 1m
    input_series:
      - {values: 0 0 1 0x20, series: 'baton_node_stalled{release="ill", component="prefill"}'}
      - {values: 0x20, series: 'baton_node_stalled{release="well", component="prefill"}'}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}
      - expr: *firing
        eval_time: 10m
        exp_samples: [{value: 1, labels: '{alertname="BatonEngineStalled", release="ill"}'}]

  - name: BatonDecodeNodesLost
    interval: 1m
    input_series:
      - {values: 0x4 9x7 18x7 27x7, series: 'baton_migrations_total{release="ill", component="router", cause="failure"}'}
      - {values: 0x4 200x25, series: 'baton_migrations_total{release="well", component="router", cause="failure"}'}
      - {values: 0+5x30, series: 'baton_migrations_total{release="well", component="router", cause="drain"}'}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}
      - expr: *firing
        eval_time: 27m
        exp_samples: [{value: 1, labels: '{alertname="BatonDecodeNodesLost", release="ill"}'}]

  - name: BatonKvNearlyFull
    interval: 1m
    input_series:
      - {values: 0.95x20, series: 'baton_kv_usage_ratio{release="ill", component="decode"}'}
      - {values: 0.1x20, series: 'baton_kv_usage_ratio{release="ill", component="prefill"}'}
      - {values: 1x20, series: 'baton_kv_usage_ratio{release="well", component="decode", pod="a"}'}
      - {values: 0.7x20, series: 'baton_kv_usage_ratio{release="well", component="decode", pod="b"}'}
    promql_expr_test:
      - {expr: *firing, eval_time: 14m, exp_samples: []}
      - expr: *firing
        eval_time: 16m
        exp_samples: [{value: 1, labels: '{alertname="BatonKvNearlyFull", release="ill"}'}]

  - name: BatonPrefillFallbacks
    interval: 1m
    input_series:
      - {values: 0+100x20, series: 'baton_handoffs_total{release="ill", component="decode"}'}
      - {values: 0+3x20, series: 'baton_prefill_fallbacks_by_reason_total{release="ill", component="decode", reason="unreachable"}'}
      - {values: 0x20, series: 'baton_prefill_fallbacks_by_reason_total{release="ill", component="decode", reason="full"}'}
      - {values: 0+100x20, series: 'baton_handoffs_total{release="well", component="decode"}'}
      - {values: 0+1x20, series: 'baton_prefill_fallbacks_by_reason_total{release="well", component="decode", reason="draining"}'}
    promql_expr_test:
      - {expr: *firing, eval_time: 9m, exp_samples: []}
      - expr: *firing
        eval_time: 15m
        exp_samples: [{value: 1, labels: '{alertname="BatonPrefillFallbacks", release="ill"}'}]

  - name: BatonSlowLink
    interval: 1m
    input_series:
      - {values: 1e9x15, series: 'baton_kv_link_trial_bytes_per_second{release="ill", component="decode", peer="a", transport="grpc"}'}
      - {values: 1e9x15, series: 'baton_kv_link_trial_bytes_per_second{release="ill", component="decode", peer="b", transport="grpc"}'}
      - {values: 2e8x15, series: 'baton_kv_link_trial_bytes_per_second{release="ill", component="decode", peer="slower than its like", transport="grpc"}'}
      - {values: 2e9x15, series: 'baton_kv_link_trial_bytes_per_second{release="ill", component="decode", peer="over sockets", transport="nccl"}'}
      - {values: 4e10x15, series: 'baton_kv_link_trial_bytes_per_second{release="well", component="decode", peer="a", transport="nccl"}'}
      - {values: 2e10x15, series: 'baton_kv_link_trial_bytes_per_second{release="well", component="decode", peer="b", transport="nccl"}'}
      - {values: 1e8x15, series: 'baton_kv_link_trial_bytes_per_second{release="well", component="decode", peer="c", transport="grpc"}'}
    promql_expr_test:
      - {expr: *firing, eval_time: 9m, exp_samples: []}
      - expr: *firing
        eval_time: 11m
        exp_samples: [{value: 2, labels: '{alertname="BatonSlowLink", release="ill"}'}]

  - name: BatonKvArrivesLate
    interval: 1m
    input_series:
      - {values: 0+85x25, series: 'baton_decoder_start_delay_seconds_bucket{release="ill", component="decode", le="0.5"}'}
      - {values: 0+100x25, series: 'baton_decoder_start_delay_seconds_bucket{release="ill", component="decode", le="1"}'}
      - {values: 0+100x25, series: 'baton_decoder_start_delay_seconds_bucket{release="ill", component="decode", le="+Inf"}'}
      - {values: 0+95x25, series: 'baton_decoder_start_delay_seconds_bucket{release="well", component="decode", le="0.5"}'}
      - {values: 0+100x25, series: 'baton_decoder_start_delay_seconds_bucket{release="well", component="decode", le="1"}'}
      - {values: 0+100x25, series: 'baton_decoder_start_delay_seconds_bucket{release="well", component="decode", le="+Inf"}'}
    promql_expr_test:
      - {expr: *firing, eval_time: 14m, exp_samples: []}
      - expr: *firing
        eval_time: 20m
        exp_samples: [{value: 1, labels: '{alertname="BatonKvArrivesLate", release="ill"}'}]
