# What shard_process.h needs.
add_library(shard_process INTERFACE)
target_link_libraries(shard_process INTERFACE process)
target_compile_definitions(shard_process INTERFACE REPRISE_REPLAY_PROGRAM="$<TARGET_FILE:reprise-replay>")
add_dependencies(shard_process reprise-replay)

reprise_test(replay_table_test
  SOURCES importance_test.cc limiter_test.cc sum_tree_test.cc table_model_test.cc table_test.cc threads_test.cc
  PRIVATE replay_table replay_packing spec)
reprise_test(replay_service_test SOURCES client_test.cc program_test.cc protocol_test.cc
  PRIVATE replay_service replay_client replay_table replay_packing replay_grpc rpc spec shard_process)
reprise_test(replay_memory_test SOURCES memory_test.cc PRIVATE replay_client spec shard_process)
