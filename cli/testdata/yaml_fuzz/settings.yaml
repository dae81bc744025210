---
model: "org/n\u00e4me" # a comment
port: 8000
decode:
  - a:1
  - 'it''s
    b:2'
speculative-config:
  method: ngram
  more: {"a": [1, True, null], b: ~}
chat-template: |
  {{ messages }}

   # text
system: >-
  one
  two
