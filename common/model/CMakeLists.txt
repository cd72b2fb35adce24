set(with_libtorch device.cc encoders.cc features.cc inputs.cc layers.cc network.cc parameters.cc policy.cc)
file(GLOB without_libtorch CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc)
list(REMOVE_ITEM without_libtorch ${with_libtorch})

reprise_library(model_plan SOURCES ${without_libtorch} PUBLIC spec learner_proto)
reprise_library(model SOURCES ${with_libtorch} PUBLIC model_plan PRIVATE cpu_kernels cuda_loader LibTorch::cpu)
