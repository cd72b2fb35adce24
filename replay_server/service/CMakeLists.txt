reprise_library(replay_service PUBLIC base replay_proto PRIVATE replay_table replay_grpc rpc)
