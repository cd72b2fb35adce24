find_package(CLI11 CONFIG REQUIRED)
reprise_program(reprise-replay PRIVATE replay_service process absl::log_globals absl::log_initialize CLI11::CLI11)
