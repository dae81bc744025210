{{/* The stem of every object's name. It leaves room for a suffix in a DNS label. */}}
{{- define "baton.name" -}}
{{- $name := .Release.Name | replace "." "-" -}}
{{- if not (hasPrefix "baton" $name) }}{{ $name = print "baton-" $name }}{{ end -}}
{{- if gt (len $name) 50 }}{{ $name = print (trunc 42 $name) (sha256sum $name | trunc 8) }}{{ end -}}
{{- $name -}}
{{- end }}

{{/* Templates take the root context, or a copy of it with `role` set. */}}
{{- define "baton.selector" -}}
app.kubernetes.io/name: baton
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- with .role }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{/* Takes (list CONTEXT SUFFIX [LABELS]). */}}
{{- define "baton.metadata" -}}
{{- $ := first . -}}
{{- $labels := include "baton.selector" $ | fromYaml -}}
{{- $_ := set $labels "app.kubernetes.io/managed-by" $.Release.Service -}}
{{- range slice . 2 }}{{ $labels = merge $labels . }}{{ end -}}
name: {{ include "baton.name" $ }}{{ with index . 1 }}-{{ . }}{{ end }}
namespace: {{ quote $.Release.Namespace }}
labels: {{ toJson $labels }}
{{- end }}

{{/* The roles that have a Deployment, with spaces between. */}}
{{- define "baton.roles" -}}
router {{ if or .Values.prefill.autoscaling.enabled (int .Values.prefill.replicas) }}prefill {{ end }}decode
{{- end }}

{{/* Takes (list CONTEXT KEY), for a key of the values that has `existingSecret`. */}}
{{- define "baton.secretName" -}}
{{- $ := first . -}}
{{- (get $.Values (last .)).existingSecret | default (print (include "baton.name" $) "-" (kebabcase (last .))) -}}
{{- end }}

{{/* The PromQL matchers of this release's series. */}}
{{- define "baton.matchers" -}}
namespace={{ quote .Release.Namespace }},release={{ quote .Release.Name }}
{{- end }}

{{- define "baton.httpPort" }}8000{{ end }}
{{- define "baton.grpcPort" }}50051{{ end }}
