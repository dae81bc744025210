version: v2
modules:
  - path: proto
lint:
  use: [STANDARD]
  # The public name is baton.v1.Inference.
  except: [SERVICE_SUFFIX]
  # The standard's own names.
  ignore: [proto/grpc]
  ignore_only:
    # Internal streams name their messages after what they hold.
    RPC_REQUEST_RESPONSE_UNIQUE: [proto/baton/internal]
    RPC_REQUEST_STANDARD_NAME: [proto/baton/internal]
    RPC_RESPONSE_STANDARD_NAME: [proto/baton/internal]
breaking:
  # The strictest set: generated code, the wire and JSON all keep working.
  use: [FILE]
