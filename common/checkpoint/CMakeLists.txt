find_package(nlohmann_json REQUIRED)
reprise_library(checkpoint
  PUBLIC checkpoint_proto model_plan run_directory
  PRIVATE config tensor_file nlohmann_json::nlohmann_json)
