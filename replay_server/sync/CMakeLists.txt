reprise_library(replay_sync PUBLIC base)
