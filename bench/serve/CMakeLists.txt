reprise_program(bench_serve PRIVATE checkpoint config environment_grpc process rpc supervisor)
add_dependencies(bench_serve reprise)
