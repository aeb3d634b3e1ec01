set(WARMSOLVE_SANITIZER "" CACHE STRING "Instrument the C++ code: thread, or address (with undefined behaviour)")
set_property(CACHE WARMSOLVE_SANITIZER PROPERTY STRINGS "" thread address)

if(WARMSOLVE_SANITIZER STREQUAL "thread")
  set(sanitizer_flags -fsanitize=thread)
elseif(WARMSOLVE_SANITIZER STREQUAL "address")
  set(sanitizer_flags -fsanitize=address,undefined -fno-sanitize-recover=all)
elseif(NOT WARMSOLVE_SANITIZER STREQUAL "")
  message(FATAL_ERROR "WARMSOLVE_SANITIZER must be thread, address or empty, not '${WARMSOLVE_SANITIZER}'")
endif()

if(sanitizer_flags)
  # -g1 gives a report its files and lines, in far less time than -g.
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${sanitizer_flags};-g1;-fno-omit-frame-pointer>")
  add_link_options(${sanitizer_flags})
endif()

# Every program that uses gRPC links this.
add_library(warmsolve_sanitizer_support INTERFACE)
if(WARMSOLVE_SANITIZER STREQUAL "thread")
  add_library(abseil_locks OBJECT ${PROJECT_SOURCE_DIR}/tests/sanitizers/abseil_locks.cpp)
  target_link_libraries(warmsolve_sanitizer_support INTERFACE abseil_locks $<TARGET_OBJECTS:abseil_locks>)
endif()
