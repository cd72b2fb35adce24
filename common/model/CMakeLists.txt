reprise_library(model_plan SOURCES moments.cc plan.cc select_action.cc PUBLIC spec learner_proto)

reprise_library(model
  SOURCES device.cc encoders.cc inputs.cc layers.cc network.cc parameters.cc policy.cc
  PUBLIC model_plan
  PRIVATE cpu_kernels cuda_loader LibTorch::cpu)
