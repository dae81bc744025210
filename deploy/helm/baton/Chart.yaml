apiVersion: v2
name: baton
description: Serves a language model with prefill and decode in separate processes
type: application
version: 0.1.0
kubeVersion: ">=1.27.0-0"
