find_package(nlohmann_json CONFIG REQUIRED)
reprise_library(metrics PUBLIC base run_directory
  PRIVATE absl::crc32c nlohmann_json::nlohmann_json tensor_file utf8_range::utf8_validity)
