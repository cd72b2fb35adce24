reprise_library(replay_service PUBLIC base PRIVATE replay_table replay_grpc rpc)
