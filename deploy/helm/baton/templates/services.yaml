{{- define "baton.serviceSpec" -}}
selector:
  {{- include "baton.selector" . | nindent 2 }}
ports:
  - {name: http, port: {{ include "baton.httpPort" . }}, targetPort: http}
  - {name: grpc, port: {{ include "baton.grpcPort" . }}, targetPort: grpc}
{{- end }}

{{- $router := set (pick $ "Release" "Values") "role" "router" }}
apiVersion: v1
kind: Service
metadata:
  {{- include "baton.metadata" (list $router "") | nindent 2 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  {{- include "baton.serviceSpec" $router | nindent 2 }}
{{- range include "baton.roles" . | splitList " " }}
{{- $context := set (pick $ "Release" "Values") "role" . }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "baton.metadata" (list $context (eq . "router" | ternary "headless" .)) | nindent 2 }}
spec:
  clusterIP: None
  {{- /*
  Routers judge nodes for themselves. They must find a decode node before it can become ready, and
  should keep the address of one that drains.
  */}}
  publishNotReadyAddresses: {{ ne . "router" }}
  {{- include "baton.serviceSpec" $context | nindent 2 }}
{{- end }}
