# The parts that need no gRPC.
reprise_library(replay_packing SOURCES block_builder.cc importance.cc unpacker.cc
  PUBLIC replay_format replay_sync PRIVATE spec)
reprise_library(replay_client SOURCES sampler.cc shard.cc writer.cc
  PUBLIC base replay_proto PRIVATE replay_packing replay_grpc rpc)
