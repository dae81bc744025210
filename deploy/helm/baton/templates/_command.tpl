{{/*
A role's command line and environment. They are whole in the pod's template, so an old pod that
restarts during an update keeps its own settings, as it would not with a ConfigMap.
*/}}

{{/* A value as a YAML string that reaches the process unchanged: Kubernetes expands $(NAME) and $$. */}}
{{- define "baton.text" -}}
{{- kindIs "string" . | ternary . (toJson .) | replace "$" "$$" | toJson -}}
{{- end }}

{{/* The flags that the values give the role, as a JSON object. */}}
{{- define "baton.userFlags" -}}
{{- $flags := dict -}}
{{- range list .Values.flags (eq .role "router" | ternary dict .Values.nodeFlags) (get .Values .role).flags -}}
  {{- range $name, $value := . }}{{ $_ := set $flags $name $value }}{{ end -}}
{{- end -}}
{{- toJson $flags -}}
{{- end }}

{{/* Nodes pair only with equal blocks, and a block gives each rank whole runs and at least 8 slots. */}}
{{- define "baton.blockSize" -}}
{{- $size := int .Values.blockSize -}}
{{- range without (include "baton.roles" . | splitList " ") "router" -}}
  {{- $role := get $.Values . -}}
  {{- if gt (int $role.contextParallelSize) 1 -}}
    {{- $size = max $size (mul $role.contextParallelSize (max $role.interleaveSize 8)) -}}
  {{- end -}}
{{- end -}}
{{- $size -}}
{{- end }}

{{/* Baton gives up open requests 5 s before its --drain-timeout. A router's also counts its delay. */}}
{{- define "baton.drainTimeout" -}}
{{- add .Values.drainTimeout 5 (eq .role "router" | ternary .Values.router.drainDelay 0) -}}
{{- end }}

{{- define "baton.routerFlags" -}}
{{- range without (include "baton.roles" . | splitList " ") "router" }}
{{- /* The last dot spares each look-up the search list. */}}
{{ . }}: {{ printf "%s-%s.%s.svc.%s.:%s" (include "baton.name" $) . $.Release.Namespace $.Values.clusterDomain (include "baton.grpcPort" $) | quote }}
{{- end }}
drain-delay: {{ int .Values.router.drainDelay }}
grpc-max-connection-age: {{ int .Values.router.grpcMaxConnectionAge }}
{{- if .Values.apiKey.enabled }}
api-key-file: /etc/baton/api-key/keys
{{- end }}
{{- if .Values.tls.enabled }}
tls-cert-file: /etc/baton/tls/tls.crt
tls-key-file: /etc/baton/tls/tls.key
{{- end }}
{{- end }}

{{- define "baton.nodeFlags" -}}
{{- $role := get .Values .role -}}
device: {{ .Values.gpu.enabled | ternary "cuda" "cpu" }}
block-size: {{ include "baton.blockSize" . }}
{{- with $role.speculativeConfig }}
speculative-config: {{ toJson . }}
{{- end }}
{{- if gt (int $role.tensorParallelSize) 1 }}
tensor-parallel-size: {{ int $role.tensorParallelSize }}
{{- end }}
{{- if gt (int $role.contextParallelSize) 1 }}
context-parallel-size: {{ int $role.contextParallelSize }}
{{- if gt (int $role.interleaveSize) 1 }}
cp-kv-cache-interleave-size: {{ int $role.interleaveSize }}
{{- end }}
{{- end }}
{{- end }}

{{- define "baton.args" -}}
{{- $own := include (eq .role "router" | ternary "baton.routerFlags" "baton.nodeFlags") . | fromYaml -}}
- {{ .role }}
- {{ include "baton.text" .Values.model }}
- {{ include "baton.text" (print "--host=" .Values.host) }}
- --port={{ include "baton.httpPort" . }}
- --grpc-port={{ include "baton.grpcPort" . }}
- --log-format={{ .Values.logFormat }}
- --drain-timeout={{ include "baton.drainTimeout" . }}
{{- if ne .role "router" }}
- --node-name=$(POD_NAME)
{{- if .Values.allowUnlikeNumerics }}
- --allow-unlike-numerics
{{- end }}
{{- end }}
{{- if .Values.clusterTls.enabled }}
- --cluster-cert-file=/etc/baton/cluster-tls/tls.crt
- --cluster-key-file=/etc/baton/cluster-tls/tls.key
- --cluster-ca-file=/etc/baton/cluster-tls/ca.crt
{{- end }}
{{- range list $own (include "baton.userFlags" . | fromJson) }}
{{- range $name, $value := . }}
- {{ include "baton.text" (print "--" $name "=" (kindIs "string" $value | ternary $value (toJson $value))) }}
{{- end }}
{{- end }}
{{- end }}

{{- define "baton.env" -}}
{{- $env := dict "HF_HOME" "/cache" -}}
{{- $nccl := and .Values.gpu.enabled (ne .role "router") | ternary .Values.nccl dict -}}
{{- range list $nccl .Values.env -}}
  {{- range $name, $value := . }}{{ $_ := set $env $name $value }}{{ end -}}
{{- end -}}
- name: POD_NAME
  valueFrom: {fieldRef: {fieldPath: metadata.name}}
{{- with .Values.hubToken.existingSecret }}
- name: HF_TOKEN
  valueFrom: {secretKeyRef: {name: {{ quote . }}, key: {{ quote $.Values.hubToken.key }}}}
{{- end }}
{{- range $name, $value := $env }}
- name: {{ quote $name }}
  value: {{ include "baton.text" $value }}
{{- end }}
{{- end }}
