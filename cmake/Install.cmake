# What a remote client needs: `find_package(Reprise)` gives Reprise::environment_grpc.
include(CMakePackageConfigHelpers)

set(package_folder lib/cmake/Reprise)
set(generated ${PROJECT_BINARY_DIR}/proto/reprise/v1)
install(TARGETS environment_grpc environment_proto tensor_proto EXPORT RepriseTargets
  ARCHIVE DESTINATION lib/reprise INCLUDES DESTINATION include)
install(EXPORT RepriseTargets NAMESPACE Reprise:: DESTINATION ${package_folder})
install(FILES ${generated}/environment.grpc.pb.h ${generated}/environment.pb.h ${generated}/tensor.pb.h
  proto/reprise/v1/environment.proto proto/reprise/v1/tensor.proto DESTINATION include/reprise/v1)

configure_file(cmake/RepriseConfig.cmake.in RepriseConfig.cmake @ONLY)
write_basic_package_version_file(RepriseConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/RepriseConfig.cmake ${PROJECT_BINARY_DIR}/RepriseConfigVersion.cmake
  DESTINATION ${package_folder})
