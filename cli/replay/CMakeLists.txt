find_package(CLI11 CONFIG REQUIRED)
reprise_program(reprise-replay PRIVATE replay_service replay_tables_file process absl::log_globals absl::log_initialize CLI11::CLI11)
