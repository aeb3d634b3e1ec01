# Part of warmsolve's build, or a project of its own on an installed warmsolve.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.25)
  project(warmsolve_examples LANGUAGES CXX)
  find_package(warmsolve REQUIRED)
endif()

add_executable(heat heat.cpp)
target_link_libraries(heat PRIVATE warmsolve::client)
