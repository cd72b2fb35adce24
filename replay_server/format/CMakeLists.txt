find_library(LZ4_LIBRARY lz4 REQUIRED)
reprise_library(replay_format PUBLIC base replay_proto PRIVATE spec ${LZ4_LIBRARY})
