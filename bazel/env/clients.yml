# The real clients with which tests/clients drives a cluster.
channels: [conda-forge]
dependencies:
  - python=3.12
  - curl=8
  - grpcio-tools=1.78
  - grpcurl=1.9
  - jsonschema=4.26
  - openai=2.29
  - pydantic=2.14
  - pytest=9.1
  - rfc3339-validator=0.1 # Without it jsonschema passes every date-time and time.
