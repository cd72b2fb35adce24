file(GLOB without_libtorch CONFIGURE_DEPENDS *.cc)
list(FILTER without_libtorch EXCLUDE REGEX "/encoders_test.cc$")
reprise_test(model_test SOURCES ${without_libtorch} PRIVATE model_plan)
reprise_test(encoders_test SOURCES encoders_test.cc PRIVATE model cuda_loader LibTorch::cpu)
