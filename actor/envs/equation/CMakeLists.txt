set(CMAKE_POLICY_VERSION_MINIMUM 3.10)  # SymEngine's package file asks for the behaviour of CMake 2.8.
find_package(SymEngine CONFIG REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(reprise_equation MODULE ${sources})
target_include_directories(reprise_equation SYSTEM PRIVATE ${SYMENGINE_INCLUDE_DIRS})
target_link_libraries(reprise_equation PRIVATE reprise_options absl::strings ${SYMENGINE_LIBRARIES})
