reprise_library(supervisor PUBLIC base PRIVATE absl::cleanup metrics process tensor_file)
