{{/* Takes (list CONTEXT QUANTITY), and multiplies it by the role's ranks. */}}
{{- define "baton.forRanks" -}}
{{- $ := first . -}}
{{- $role := get $.Values $.role -}}
{{- $text := last . | toJson | trimAll "\"" -}}
{{- $count := regexFind "^[0-9]+" $text -}}
{{- print (mul (atoi $count) $role.tensorParallelSize $role.contextParallelSize) (trimPrefix $count $text) -}}
{{- end }}

{{- define "baton.nodeResources" -}}
{{- $resources := dict "requests" dict "limits" dict -}}
{{- range $kind, $quantities := (get .Values .role).resourcesPerRank -}}
  {{- range $name, $quantity := $quantities -}}
    {{- $_ := set (get $resources $kind) $name (include "baton.forRanks" (list $ $quantity)) -}}
  {{- end -}}
{{- end -}}
{{- if .Values.gpu.enabled -}}
  {{- $_ := set $resources.limits .Values.gpu.resource (include "baton.forRanks" (list . 1)) -}}
{{- end -}}
{{- if .Values.rdma.enabled }}{{ $_ := merge $resources.limits .Values.rdma.resources }}{{ end -}}
{{- toJson $resources -}}
{{- end }}

{{/* The chart's own volumes, as a map from mount path to volume. */}}
{{- define "baton.volumes" -}}
/tmp: {name: tmp, emptyDir: {}}
/cache:
  name: cache
  {{- with .Values.cache.existingClaim }}
  persistentVolumeClaim: {claimName: {{ quote . }}}
  {{- else }}
  emptyDir: {}
  {{- end }}
{{- if .Values.clusterTls.enabled }}
/etc/baton/cluster-tls: {{ include "baton.secretVolume" (list . "clusterTls" (dict "tls.crt" "tls.crt" "tls.key" "tls.key" "ca.crt" "ca.crt")) }}
{{- end }}
{{- if ne .role "router" }}
/dev/shm:
  name: shm
  emptyDir: {medium: Memory, sizeLimit: {{ include "baton.forRanks" (list . .Values.shmPerRank) | quote }}}
{{- else }}
{{- if .Values.apiKey.enabled }}
/etc/baton/api-key: {{ include "baton.secretVolume" (list . "apiKey" (dict "keys" .Values.apiKey.key)) }}
{{- end }}
{{- if .Values.tls.enabled }}
/etc/baton/tls: {{ include "baton.secretVolume" (list . "tls" (dict "tls.crt" "tls.crt" "tls.key" "tls.key")) }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes (list CONTEXT KEY {FILE: SECRET'S KEY}). The pod sees nothing else of the Secret. */}}
{{- define "baton.secretVolume" -}}
{{- $items := list -}}
{{- range $path, $key := last . }}{{ $items = append $items (dict "key" $key "path" $path) }}{{ end -}}
{{- $secret := dict "secretName" (include "baton.secretName" (initial .)) "defaultMode" 0440 "items" $items -}}
{{- dict "name" (index . 1 | kebabcase) "secret" $secret | toJson -}}
{{- end }}

{{- define "baton.pod" -}}
{{- $role := get .Values .role -}}
{{- $node := ne .role "router" -}}
{{- $volumes := include "baton.volumes" . | fromYaml -}}
{{- /* Kubernetes makes an added capability effective only for root. Those who share a cache must be one user. */ -}}
{{- $root := and .Values.rdma.enabled (or $node (ne .Values.cache.existingClaim "")) -}}
metadata:
  labels: {{ merge (include "baton.selector" . | fromYaml) $role.podLabels | toJson }}
  annotations: {{ toJson $role.podAnnotations }}
spec:
  automountServiceAccountToken: false
  enableServiceLinks: false
  terminationGracePeriodSeconds: {{ include "baton.drainTimeout" . | add 10 }}
  {{- with .Values.serviceAccountName }}
  serviceAccountName: {{ quote . }}
  {{- end }}
  {{- with .Values.image.pullSecrets }}
  imagePullSecrets: {{ toJson . }}
  {{- end }}
  {{- if and $node .Values.gpu.enabled .Values.gpu.runtimeClassName }}
  runtimeClassName: {{ quote .Values.gpu.runtimeClassName }}
  {{- end }}
  {{- $host := dict "maxSkew" 1 "topologyKey" "kubernetes.io/hostname" "whenUnsatisfiable" "ScheduleAnyway" }}
  {{- $_ := set $host "labelSelector" (dict "matchLabels" (include "baton.selector" . | fromYaml)) }}
  {{- range $key, $value := merge (deepCopy $role.scheduling) (dict "topologySpreadConstraints" (list $host)) }}
  {{ $key }}: {{ toJson $value }}
  {{- end }}
  securityContext:
    runAsNonRoot: {{ not $root }}
    runAsUser: {{ ternary 0 65532 $root }}
    runAsGroup: 65532
    fsGroup: 65532
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: baton
      image: {{ print .Values.image.repository ":" (.Values.image.tag | default (ternary "cuda" "cpu" .Values.gpu.enabled)) | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      args:
        {{- include "baton.args" . | nindent 8 }}
      env:
        {{- include "baton.env" . | nindent 8 }}
      ports:
        - {name: http, containerPort: {{ include "baton.httpPort" . }}}
        - {name: grpc, containerPort: {{ include "baton.grpcPort" . }}}
      {{- /*
      Only a started pod lets an old one go. So old routers keep their decode nodes for as long as
      they refuse the new ones. A prefill node must not wait: it may hold the only spare GPU.
      */}}
      startupProbe:
        httpGet: {port: http, path: {{ get (dict "router" "/health" "prefill" "/ready" "decode" "/accepted") .role }}}
        periodSeconds: 1
        timeoutSeconds: 5
        failureThreshold: {{ int .Values.startupTimeout }}
      readinessProbe:
        httpGet: {port: http, path: /ready}
        periodSeconds: 1
        timeoutSeconds: 5
        failureThreshold: 2
      livenessProbe:
        httpGet: {port: http, path: /health}
        periodSeconds: 10
        timeoutSeconds: 5
        failureThreshold: 3
      resources: {{ if $node }}{{ include "baton.nodeResources" . }}{{ else }}{{ toJson $role.resources }}{{ end }}
      terminationMessagePolicy: FallbackToLogsOnError
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
          {{- if and $node .Values.rdma.enabled }}
          add: [IPC_LOCK]
          {{- end }}
      volumeMounts:
        {{- range $path, $volume := $volumes }}
        - {name: {{ $volume.name }}, mountPath: {{ $path }}, readOnly: {{ hasKey $volume "secret" }}}
        {{- end }}
        {{- range .Values.volumeMounts }}
        - {{ toJson . }}
        {{- end }}
  volumes:
    {{- range $volumes }}
    - {{ toJson . }}
    {{- end }}
    {{- range .Values.volumes }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
