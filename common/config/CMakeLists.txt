find_package(yaml-cpp CONFIG REQUIRED)
reprise_library(config PUBLIC base config_proto PRIVATE yaml-cpp::yaml-cpp)
