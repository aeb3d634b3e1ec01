if(NOT WARMSOLVE_PYTHON)
  add_test(NAME python COMMAND ${CMAKE_COMMAND} -E echo "skipped: WARMSOLVE_PYTHON is not set")
  set_tests_properties(python PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
  return()
endif()

# A test for each file, so that ctest lists those that skip as a whole: pytest then exits with 5.
file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file ${files})
  cmake_path(GET file STEM name)
  add_test(NAME python.${name} COMMAND ${WARMSOLVE_PYTHON} -m pytest ${file})
  set_tests_properties(python.${name} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 5 ENVIRONMENT_MODIFICATION
    "PYTHONPATH=set:${PROJECT_BINARY_DIR}/python;PATH=path_list_prepend:${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
endforeach()
