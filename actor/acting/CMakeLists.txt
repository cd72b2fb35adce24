reprise_library(acting PUBLIC environments model replay_client PRIVATE learner_grpc process rpc)
