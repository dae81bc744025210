{{- /* Each of these takes (list CONTEXT EXISTING-SECRET), and gives the Secret's next `data`. */}}
{{- define "baton.generate.apiKey" -}}
{{- $key := (first .).Values.apiKey.key -}}
{{- dict $key (dig "data" $key (randAlphaNum 40 | b64enc) (last .)) | toJson -}}
{{- end }}

{{- /* The CA's key is thrown away, so nobody else can become a member. */}}
{{- define "baton.generate.clusterTls" -}}
{{- $data := (last .).data -}}
{{- if not $data -}}
  {{- $ca := genCAWithKey "Baton cluster CA" 3650 (genPrivateKey "ecdsa") -}}
  {{- $cert := genSignedCertWithKey "baton" nil nil 3650 $ca (genPrivateKey "ecdsa") -}}
  {{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $cert.Cert) "tls.key" (b64enc $cert.Key) -}}
{{- end -}}
{{- toJson $data -}}
{{- end }}

{{- /* Other hosts get a new certificate from the same CA, which the clients already trust. */}}
{{- define "baton.generate.tls" -}}
{{- $ := first . -}}
{{- $hosts := prepend $.Values.tls.extraHosts "localhost" -}}
{{- range list (include "baton.name" $) (print (include "baton.name" $) "-headless") -}}
  {{- $short := print . "." $.Release.Namespace -}}
  {{- $hosts = concat $hosts (list . $short (print $short ".svc") (print $short ".svc." $.Values.clusterDomain)) -}}
{{- end -}}
{{- $data := (last .).data | default dict -}}
{{- if not (get $data "ca.key") -}}
  {{- $ca := genCAWithKey "Baton CA" 3650 (genPrivateKey "ecdsa") -}}
  {{- $data = dict "ca.crt" (b64enc $ca.Cert) "ca.key" (b64enc $ca.Key) -}}
{{- end -}}
{{- $listed := join "\n" $hosts | b64enc -}}
{{- if ne (get $data "hosts") $listed -}}
  {{- $ca := buildCustomCert (get $data "ca.crt") (get $data "ca.key") -}}
  {{- $cert := genSignedCertWithKey "baton" (list "127.0.0.1") $hosts 3650 $ca (genPrivateKey "ecdsa") -}}
  {{- $data = merge (dict "hosts" $listed "tls.crt" (b64enc $cert.Cert) "tls.key" (b64enc $cert.Key)) $data -}}
{{- end -}}
{{- toJson $data -}}
{{- end }}

{{- range list "apiKey" "tls" "clusterTls" }}
{{- if and (get $.Values .).enabled (not (get $.Values .).existingSecret) }}
{{- $existing := lookup "v1" "Secret" $.Release.Namespace (include "baton.secretName" (list $ .)) }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "baton.metadata" (list $ (kebabcase .)) | nindent 2 }}
type: {{ eq . "apiKey" | ternary "Opaque" "kubernetes.io/tls" }}
data: {{ include (print "baton.generate." .) (list $ $existing) }}
{{- end }}
{{- end }}
