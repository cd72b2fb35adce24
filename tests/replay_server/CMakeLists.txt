# What shard_process.h needs.
add_library(shard_process INTERFACE)
target_link_libraries(shard_process INTERFACE process)
target_compile_definitions(shard_process INTERFACE REPRISE_REPLAY_PROGRAM="$<TARGET_FILE:reprise-replay>")
add_dependencies(shard_process reprise-replay)

reprise_test(replay_table_test
  SOURCES fuzz_test.cc importance_test.cc limiter_test.cc snapshot_test.cc sum_tree_test.cc table_model_test.cc
          table_set_test.cc table_test.cc threads_test.cc
  PRIVATE replay_snapshot replay_packing process spec tensor_file)
set_source_files_properties(snapshot_test.cc PROPERTIES
  COMPILE_DEFINITIONS REPRISE_STORED_SNAPSHOTS="${CMAKE_CURRENT_SOURCE_DIR}/stored_snapshots")
reprise_test(replay_service_test
  SOURCES client_test.cc frequency_test.cc program_test.cc protocol_test.cc tables_file_test.cc
  PRIVATE replay_service replay_client replay_table replay_tables_file replay_packing replay_grpc rpc spec shard_process)
set_source_files_properties(tables_file_test.cc PROPERTIES
  COMPILE_DEFINITIONS REPRISE_REPLAY_PAGE="${PROJECT_SOURCE_DIR}/docs/replay.md")
reprise_test(replay_memory_test SOURCES memory_test.cc PRIVATE replay_client spec shard_process)
