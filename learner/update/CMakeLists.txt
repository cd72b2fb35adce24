file(GLOB sources CONFIGURE_DEPENDS *.cc ../ppo/*.cc ../q_learning/*.cc)
reprise_library(updater
  SOURCES ${sources}
  PUBLIC model replay_client
  PRIVATE LibTorch::cpu)
