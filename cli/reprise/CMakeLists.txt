find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(GIF REQUIRED)
reprise_program(reprise PRIVATE
  acting config learner process replay_service serving supervisor tensor_file
  absl::log_globals absl::log_initialize absl::random_random CLI11::CLI11 GIF::GIF nlohmann_json::nlohmann_json)
set_source_files_properties(main.cc PROPERTIES COMPILE_DEFINITIONS REPRISE_VERSION="${PROJECT_VERSION}" COMPILE_OPTIONS -O0)
add_dependencies(reprise reprise-replay)
