foreach(speed quick slow)
  string(REPLACE quick "not slow" marks ${speed})
  add_test(NAME python_client_${speed}
    COMMAND ${REPRISE_PYTHON} -B -m pytest -q -p no:cacheprovider -o markers=slow -m ${marks} ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(python_client_${speed} PROPERTIES TIMEOUT 900 LABELS ${speed}
    ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
endforeach()
