reprise_library(spec PUBLIC base config_proto tensor_proto)
