#!/bin/sh
# generate.sh PROTO_FOLDER: writes the Go package cartpole/reprise/v1 under the current folder.
options=module=cartpole,Mreprise/v1/environment.proto=cartpole/reprise/v1,Mreprise/v1/tensor.proto=cartpole/reprise/v1
exec protoc -I "$1" --go_out=. --go_opt="$options" --go-grpc_out=. --go-grpc_opt="$options" \
  reprise/v1/environment.proto reprise/v1/tensor.proto
