foreach(speed quick slow)
  string(REPLACE quick "not slow" marks ${speed})
  add_test(NAME end_to_end_${speed}
    COMMAND ${REPRISE_PYTHON} -B -m pytest -q -p no:cacheprovider -o markers=slow -m ${marks} ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(end_to_end_${speed} PROPERTIES TIMEOUT 1800 LABELS ${speed}
    ENVIRONMENT "REPRISE_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};REPRISE_PYTHON=${REPRISE_PYTHON};PYTHONPATH=${PROJECT_BINARY_DIR}/python")
endforeach()
