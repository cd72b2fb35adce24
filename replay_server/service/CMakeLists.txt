reprise_library(replay_service PUBLIC base replay_proto PRIVATE replay_snapshot replay_grpc rpc)
