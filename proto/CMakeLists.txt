# Each file gives `NAME_proto`, its messages, and with GRPC also `NAME_grpc`, its service. Code that needs only
# messages then never sees gRPC's headers.
set(generated ${CMAKE_CURRENT_BINARY_DIR})

function(reprise_proto name)
  cmake_parse_arguments(arg "GRPC" "" "IMPORTS" ${ARGN})
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/reprise/v1/${name}.proto)
  set(stem ${generated}/reprise/v1/${name})
  add_custom_command(
    OUTPUT ${stem}.pb.cc ${stem}.pb.h ${stem}.grpc.pb.cc ${stem}.grpc.pb.h
    COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=${generated} --grpc_out=${generated}
            --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> ${source}
    DEPENDS ${source})
  list(TRANSFORM arg_IMPORTS APPEND _proto)
  add_library(${name}_proto STATIC ${stem}.pb.cc)
  target_include_directories(${name}_proto SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
  target_link_libraries(${name}_proto PUBLIC protobuf::libprotobuf ${arg_IMPORTS})
  if(arg_GRPC)
    add_library(${name}_grpc STATIC ${stem}.grpc.pb.cc)
    target_compile_options(${name}_grpc PRIVATE -O1)  # Only glue: not worth the compile time.
    target_link_libraries(${name}_grpc PUBLIC ${name}_proto gRPC::grpc++)
  endif()
endfunction()

reprise_proto(tensor)
reprise_proto(config)
reprise_proto(replay GRPC IMPORTS tensor)
reprise_proto(environment GRPC IMPORTS tensor)
reprise_proto(host IMPORTS config)
reprise_proto(learner GRPC IMPORTS config tensor)
reprise_proto(checkpoint IMPORTS learner)
