reprise_library(spec PUBLIC base tensor_proto)
