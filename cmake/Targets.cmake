# Each function takes the .cc files of the calling folder unless SOURCES names them.

add_library(reprise_options INTERFACE)
target_include_directories(reprise_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(reprise_options INTERFACE
  $<$<COMPILE_LANGUAGE:CXX>:-fopenmp-simd -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers -Wno-sign-compare -Wno-dangling-else>)
# mold would return while its child still has the program open, and starting it at once would then fail.
if(CMAKE_EXE_LINKER_FLAGS MATCHES "mold")
  add_link_options($<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:LINKER:--no-fork>)
endif()

macro(reprise_parse_target_arguments)
  cmake_parse_arguments(arg "" "" "SOURCES;PUBLIC;PRIVATE;PROPERTIES" ${ARGN})
  if(NOT arg_SOURCES)
    file(GLOB arg_SOURCES CONFIGURE_DEPENDS *.cc)
  endif()
endmacro()

function(reprise_library name)
  reprise_parse_target_arguments(${ARGN})
  add_library(${name} STATIC ${arg_SOURCES})
  target_link_libraries(${name} PUBLIC reprise_options ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

function(reprise_program name)
  reprise_parse_target_arguments(${ARGN})
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE reprise_options ${arg_PRIVATE})
endfunction()

function(reprise_test name)
  reprise_parse_target_arguments(${ARGN})
  reprise_program(${name} SOURCES ${arg_SOURCES} PRIVATE ${arg_PRIVATE} GTest::gmock_main)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 ${arg_PROPERTIES})
endfunction()

# Adds every folder below the calling one that has a CMakeLists.txt.
function(reprise_add_folders)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list ${lists})
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()
