find_package(nlohmann_json CONFIG REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.cc builtin/*.cc plugin/*.cc)
reprise_library(envs SOURCES ${sources} PUBLIC config_proto environment_proto spec
  PRIVATE config nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
reprise_add_folders()
add_dependencies(envs reprise_equation)
