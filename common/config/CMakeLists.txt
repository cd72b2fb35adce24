find_package(yaml-cpp CONFIG REQUIRED)
reprise_library(config PUBLIC base config_proto PRIVATE spec utf8_range::utf8_validity yaml-cpp::yaml-cpp)
