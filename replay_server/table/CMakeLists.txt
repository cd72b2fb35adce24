reprise_library(replay_table PUBLIC replay_format replay_sync absl::flat_hash_set)
