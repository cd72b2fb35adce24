# What `./run test` installs into .deps/test-tools, to run the examples of docs/protocol.md.
channels:
  - conda-forge
dependencies:
  - grpcurl=1.9.3
