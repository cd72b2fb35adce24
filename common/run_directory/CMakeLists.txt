find_package(nlohmann_json CONFIG REQUIRED)
reprise_library(run_directory PUBLIC base PRIVATE nlohmann_json::nlohmann_json tensor_file)
