# Lays out the `reprise` package in <build>/python, where an actor looks for it, with its protobuf modules.
set(package ${PROJECT_BINARY_DIR}/python)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} reprise/*.py reprise/py.typed)
foreach(source ${sources} pyproject.toml)
  configure_file(${source} ${package}/${source} COPYONLY)
endforeach()

foreach(name config environment host tensor)
  set(source ${PROJECT_SOURCE_DIR}/proto/reprise/v1/${name}.proto)
  set(stem ${package}/reprise/v1/${name}_pb2)
  add_custom_command(
    OUTPUT ${stem}.py ${stem}.pyi
    COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR}/proto --python_out=${package} --pyi_out=${package} ${source}
    DEPENDS ${source})
  list(APPEND modules ${stem}.py)
endforeach()
add_custom_target(python_package ALL DEPENDS ${modules})

set(REPRISE_PYTHON ${PROJECT_SOURCE_DIR}/.deps/python/bin/python CACHE FILEPATH "The Python that tests use")
