{{- if .Values.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "baton.metadata" (list . "" .Values.podMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "baton.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      path: /metrics
      interval: {{ quote .Values.podMonitor.interval }}
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_instance], targetLabel: release}
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component], targetLabel: component}
{{- end }}

{{- if .Values.prometheusRule.enabled }}
{{- /* Every selector there matches on `component`. Narrowed, two releases do not both raise an alert. */}}
{{- $rules := .Files.Get "alerts.yaml" | fromYaml }}
{{- range $rules.groups }}
  {{- range .rules }}
    {{- $_ := set . "expr" (replace "component=" (print (include "baton.matchers" $) ",component=") .expr) }}
  {{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "baton.metadata" (list . "" .Values.prometheusRule.labels) | nindent 2 }}
spec:
  {{- toYaml $rules | nindent 2 }}
{{- end }}

{{- if .Values.dashboards.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "baton.metadata" (list . "dashboards" .Values.dashboards.labels) | nindent 2 }}
data:
  {{- /* Grafana's sidecar puts the files of every ConfigMap in one folder. */}}
  {{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
  baton-{{ base $path }}: {{ $.Files.Get $path | toJson }}
  {{- end }}
{{- end }}
