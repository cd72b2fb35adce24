reprise_library(remote PUBLIC envs PRIVATE environment_grpc host_proto process rpc)
add_dependencies(remote python_package)
