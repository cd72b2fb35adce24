reprise_library(replay_snapshot PUBLIC replay_table absl::crc32c PRIVATE tensor_file)
