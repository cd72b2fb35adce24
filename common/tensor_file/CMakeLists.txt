find_package(nlohmann_json CONFIG REQUIRED)
reprise_library(tensor_file PUBLIC base PRIVATE absl::crc32c nlohmann_json::nlohmann_json)
