{{- /* What the schema cannot say. Renders nothing. */}}
{{- $roles := include "baton.roles" . | splitList " " }}

{{- /* The flags that the chart sets, as patterns, and the values that it sets them from. */}}
{{- $taken := dict
  "(ssl|tls)-.*" "tls"
  "(tensor|context)-parallel-size" "a role's tensorParallelSize and contextParallelSize"
  "allow-unlike-numerics" "allowUnlikeNumerics"
  "api-key.*" "apiKey"
  "block-size" "blockSize"
  "cluster-.*" "clusterTls"
  "config|decode|grpc-port|node-name|port|prefill" "its own objects"
  "cp-kv-cache-interleave-size" "a role's interleaveSize"
  "device" "gpu.enabled"
  "drain-delay" "router.drainDelay"
  "drain-timeout" "drainTimeout"
  "grpc-max-connection-age" "router.grpcMaxConnectionAge"
  "host" "host"
  "log-format" "logFormat"
  "speculative-config" "a role's speculativeConfig" }}
{{- range $roles }}
  {{- $flags := include "baton.userFlags" (set (pick $ "Values") "role" .) | fromJson }}
  {{- range $name := keys $flags }}
    {{- range $pattern, $source := $taken }}
      {{- if regexMatch (print "^(" $pattern ")$") $name }}
        {{- fail (printf "the flag %s cannot be given: the chart sets it from %s" $name $source) }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- if ne (get $flags "revision") (get $.Values.flags "revision") }}
    {{- fail "the flag revision belongs in the top-level `flags`: routers and nodes must load the same one" }}
  {{- end }}
{{- end }}

{{- /* What decides whether the two roles pair. */}}
{{- $facts := dict }}
{{- range without $roles "router" }}
  {{- $role := get $.Values . }}
  {{- $flags := include "baton.userFlags" (set (pick $ "Values") "role" .) | fromJson }}
  {{- $interleave := gt (int $role.contextParallelSize) 1 | ternary $role.interleaveSize 1 }}
  {{- $layout := printf "tensor %v, context %v, interleave %v" $role.tensorParallelSize $role.contextParallelSize $interleave }}
  {{- $_ := set $facts . (set $flags "layout" $layout) }}
{{- end }}
{{- if $facts.prefill }}
  {{- range $name, $waivable := dict "kv-cache-dtype" false "load-format" false "layout" true "max-partition-size" true "quantization" true }}
    {{- $prefill := get $facts.prefill $name | default "the default" | toString }}
    {{- $decode := get $facts.decode $name | default "the default" | toString }}
    {{- if and (ne $prefill $decode) (not (and $waivable $.Values.allowUnlikeNumerics)) }}
      {{- $advice := ternary ", or set allowUnlikeNumerics=true, which gives up bit equality" "" $waivable }}
      {{- fail (printf "prefill and decode would never pair: they differ in %s (%s against %s). Make them equal%s" $name $prefill $decode $advice) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- range $roles }}
  {{- $role := get $.Values . }}
  {{- if and $role.autoscaling.enabled (gt (int $role.autoscaling.minReplicas) (int $role.autoscaling.maxReplicas)) }}
    {{- fail (printf "%s.autoscaling.minReplicas is more than maxReplicas" .) }}
  {{- end }}
{{- end }}

{{- with .Values.decode }}
  {{- if ge (int .rollingUpdate.maxUnavailable) (ternary .autoscaling.minReplicas .replicas .autoscaling.enabled | int) }}
    {{- fail "decode.rollingUpdate.maxUnavailable must be less than the number of decode pods, or an update leaves none" }}
  {{- end }}
{{- end }}

{{- if and .Values.rdma.enabled (not (and .Values.gpu.enabled .Values.rdma.resources)) }}
  {{- fail "rdma.enabled needs gpu.enabled, and the devices in rdma.resources" }}
{{- end }}
