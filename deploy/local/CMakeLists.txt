reprise_library(supervisor PUBLIC base config_proto run_directory PRIVATE absl::cleanup config metrics process tensor_file)
