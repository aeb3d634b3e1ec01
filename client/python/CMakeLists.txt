# pip builds the package into a wheel. With WARMSOLVE_PYTHON, it is importable from <build>/python.
if(NOT SKBUILD)
  set(Python_EXECUTABLE ${WARMSOLVE_PYTHON})
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(warmsolve_python STABLE_ABI PROTECT_STACK NB_SUPPRESS_WARNINGS NB_DOMAIN warmsolve
                    native/interpreter.cpp native/module.cpp native/records.cpp)
target_compile_definitions(warmsolve_python PRIVATE WARMSOLVE_VERSION="${PROJECT_VERSION}")
target_link_libraries(warmsolve_python PRIVATE warmsolve_client)
# Other extensions have a gRPC and a protobuf of their own, so this one exports only its entry point.
target_link_options(warmsolve_python PRIVATE LINKER:--exclude-libs,ALL)
set(package ${PROJECT_BINARY_DIR}/python/warmsolve)
set_target_properties(warmsolve_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})

if(SKBUILD)
  option(WARMSOLVE_STANDALONE "For a wheel that will hold a protobuf of its own" OFF)
  set_target_properties(warmsolve_python PROPERTIES INSTALL_RPATH $ORIGIN WARMSOLVE_STANDALONE ${WARMSOLVE_STANDALONE})
  install(TARGETS warmsolve_python LIBRARY DESTINATION warmsolve COMPONENT python)
  if(NOT WARMSOLVE_STANDALONE)
    install(TARGETS warmsolve_messages LIBRARY DESTINATION warmsolve COMPONENT python NAMELINK_SKIP)
  endif()
  return()
endif()
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/warmsolve warmsolve/*.py*)
foreach(module ${modules})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/warmsolve/${module} ${package}/${module} SYMBOLIC)
endforeach()
