file(GLOB sources CONFIGURE_DEPENDS *.cc builtin/*.cc)
reprise_library(envs SOURCES ${sources} PUBLIC config_proto environment_proto spec PRIVATE config)
