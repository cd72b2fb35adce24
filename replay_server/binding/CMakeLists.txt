find_package(nlohmann_json CONFIG REQUIRED)
reprise_program(reprise-bridge PRIVATE
  replay_client spec absl::log_globals absl::log_initialize nlohmann_json::nlohmann_json)
add_dependencies(reprise-bridge python_package)
