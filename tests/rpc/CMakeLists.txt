reprise_test(rpc_test PRIVATE rpc process replay_grpc)
