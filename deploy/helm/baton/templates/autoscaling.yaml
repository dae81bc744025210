{{- /* Each signal is a total, which KEDA divides by the role's target to get the number of pods. */}}
{{- $signals := dict
  "router" (list "baton_requests_in_flight" "router")
  "prefill" (list "baton_queued_prompt_tokens" "prefill|decode")
  "decode" (list "baton_kv_usage_ratio" "decode") }}
{{- range $name, $signal := $signals }}
{{- with (get $.Values $name).autoscaling }}
{{- if .enabled }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "baton.metadata" (list (set (pick $ "Release" "Values") "role" $name) $name) | nindent 2 }}
spec:
  scaleTargetRef:
    name: {{ include "baton.name" $ }}-{{ $name }}
  minReplicaCount: {{ int .minReplicas }}
  maxReplicaCount: {{ int .maxReplicas }}
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: {{ quote $.Values.keda.prometheusAddress }}
        query: {{ printf "sum(avg_over_time(%s{%s,component=~%q}[1m]))" (first $signal) (include "baton.matchers" $) (last $signal) | quote }}
        threshold: {{ toJson .target | quote }}
        {{- /* With no series, keep the pods: the load is unknown, not zero. */}}
        ignoreNullValues: "false"
        {{- with $.Values.keda.authModes }}
        authModes: {{ quote . }}
        {{- end }}
      {{- with $.Values.keda.authenticationRef }}
      authenticationRef: {{ toJson . }}
      {{- end }}
{{- end }}
{{- end }}
{{- end }}
