reprise_add_folders()
reprise_library(learner
  PUBLIC checkpoint metrics run_directory updater
  PRIVATE config learner_grpc process rpc)
