file(GLOB sources CONFIGURE_DEPENDS *.cc)
reprise_library(updater
  SOURCES ${sources} ../r2d2/r2d2.cc
  PUBLIC model replay_client
  PRIVATE LibTorch::cpu)
