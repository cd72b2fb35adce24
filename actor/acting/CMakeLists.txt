reprise_library(acting PUBLIC environments model replay_client PRIVATE checkpoint learner_grpc process remote rpc)
