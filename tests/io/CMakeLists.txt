# Scratch folders and outside data, for the tests of the command line too.
add_library(warmsolve_test_files INTERFACE)
target_compile_definitions(warmsolve_test_files INTERFACE WARMSOLVE_DEFAULT_TEST_DATA="${PROJECT_SOURCE_DIR}/../shared")
target_link_libraries(warmsolve_test_files INTERFACE warmsolve_io warmsolve_test_support)

find_package(LibArchive REQUIRED)
warmsolve_test(io_test
  SOURCES binary_test.cpp collection_test.cpp columns_test.cpp market_test.cpp numpy_test.cpp write_test.cpp
  LIBRARIES warmsolve_test_files LibArchive::LibArchive)
target_compile_definitions(io_test PRIVATE WARMSOLVE_SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/samples")
