{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "baton.metadata" (list . "nodes") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "baton.selector" . | nindent 6 }}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [prefill, decode]}
  policyTypes: [Ingress]
  ingress:
    {{- /* On every port, because NCCL chooses its own. */}}
    - from:
        - podSelector:
            matchLabels:
              {{- include "baton.selector" . | nindent 14 }}
    {{- /* An empty `from` would admit everyone. */}}
    {{- with .Values.networkPolicy.metricsFrom }}
    - from: {{ toJson . }}
      ports:
        - {port: {{ include "baton.httpPort" $ }}, protocol: TCP}
    {{- end }}
{{- end }}
