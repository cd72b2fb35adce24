reprise_library(rpc PUBLIC base gRPC::grpc++ PRIVATE gRPC::grpc++_reflection)
