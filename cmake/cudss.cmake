# Sets WARMSOLVE_HAS_CUDSS, CUDSS_INCLUDE_DIR and CUDSS_LIBRARY_DIR. Only the header is needed to build: the
# library is loaded at run time. Looks under CUDSS_ROOT, where ./dev unpacks the wheel, and in the system.
set(WARMSOLVE_HAS_CUDSS OFF)
if(NOT WARMSOLVE_HAS_CUDA)
  return()
endif()

function(check_cudss_release result folder)
  file(READ ${folder}/cudss.h header)
  if(NOT header MATCHES "CUDSS_VERSION_MAJOR +1\n#define CUDSS_VERSION_MINOR +0\n")
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

find_path(CUDSS_INCLUDE_DIR cudss.h
  HINTS ${CUDSS_ROOT} ${PROJECT_BINARY_DIR}/cudss/nvidia/cu${CUDAToolkit_VERSION_MAJOR}
  PATH_SUFFIXES include libcudss/${CUDAToolkit_VERSION_MAJOR}
  VALIDATOR check_cudss_release)
if(CUDSS_INCLUDE_DIR)
  cmake_path(REPLACE_FILENAME CUDSS_INCLUDE_DIR lib OUTPUT_VARIABLE CUDSS_LIBRARY_DIR)
  set(WARMSOLVE_HAS_CUDSS ON)
else()
  message(STATUS "warmsolve: cuDSS 1.0 was not found, so every factorisation will run on the host")
endif()
