{{- range include "baton.roles" . | splitList " " }}
{{- $context := set (pick $ "Release" "Values") "role" . }}
{{- $role := get $.Values . }}
{{- /*
An old router stays until clients' DNS has its successor. An old node stays until every router has
found its successor, or else has been replaced itself and takes no more requests.
*/}}
{{- $minReady := add $.Values.dnsCacheSeconds (eq . "router" | ternary 0 (add $.Values.router.drainDelay 3)) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "baton.metadata" (list $context .) | nindent 2 }}
spec:
  {{- if not $role.autoscaling.enabled }}
  replicas: {{ int $role.replicas }}
  {{- else }}
  {{- /* Were the field to vanish in the upgrade that turns autoscaling on, one pod would be left. */}}
  {{- with lookup "apps/v1" "Deployment" $.Release.Namespace (print (include "baton.name" $) "-" .) }}
  replicas: {{ int .spec.replicas }}
  {{- end }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "baton.selector" $context | nindent 6 }}
  minReadySeconds: {{ $minReady }}
  progressDeadlineSeconds: {{ add $.Values.startupTimeout $.Values.drainTimeout $minReady }}
  strategy:
    type: RollingUpdate
    {{- /* Routers are cheap, and with a new tokenizer the decode nodes wait for all of them. */}}
    rollingUpdate: {{ $role.rollingUpdate | default (dict "maxSurge" "100%" "maxUnavailable" 0) | toJson }}
  template:
    {{- include "baton.pod" $context | nindent 4 }}
{{- if $role.disruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "baton.metadata" (list $context .) | nindent 2 }}
spec:
  maxUnavailable: {{ toJson $role.disruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "baton.selector" $context | nindent 6 }}
{{- end }}
{{- end }}
