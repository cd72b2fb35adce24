reprise_library(replay_tables_file PUBLIC base replay_proto PRIVATE config replay_format spec)
