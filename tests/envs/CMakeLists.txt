find_package(GIF REQUIRED)
file(GLOB native CONFIGURE_DEPENDS *.cc)
set(hosted conformance_test.cc python_test.cc remote_test.cc)
list(TRANSFORM hosted PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(REMOVE_ITEM native ${hosted})

reprise_test(envs_test SOURCES ${hosted} PRIVATE environment_grpc environments process rpc
  PROPERTIES ENVIRONMENT REPRISE_PYTHON=${REPRISE_PYTHON})
reprise_test(native_envs_test SOURCES ${native} ${PROJECT_SOURCE_DIR}/cli/reprise/render.cc
  PRIVATE environments process absl::flat_hash_map GIF::GIF PROPERTIES ENVIRONMENT REPRISE_PYTHON=${REPRISE_PYTHON})
foreach(test envs_test native_envs_test)
  target_compile_definitions(${test} PRIVATE REPRISE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_compile_options(${test} PRIVATE -O0)  # The tests' own code is not worth the compile time.
endforeach()
target_compile_definitions(native_envs_test PRIVATE REPRISE_COMPILER="${CMAKE_CXX_COMPILER}")
