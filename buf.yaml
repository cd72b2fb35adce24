version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
# `./run lint` compares with the public files of the last release. At a release, renew them with:
#   buf build --exclude-source-info --output proto/released.binpb \
#     --path proto/reprise/v1/environment.proto --path proto/reprise/v1/replay.proto --path proto/reprise/v1/tensor.proto
breaking:
  use:
    - FILE
