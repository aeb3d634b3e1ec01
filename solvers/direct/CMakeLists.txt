include(${PROJECT_SOURCE_DIR}/cmake/cudss.cmake)

find_path(MUMPS_INCLUDE_DIR dmumps_c.h REQUIRED)
find_library(MUMPS_REAL_LIBRARY dmumps_seq REQUIRED)
find_library(MUMPS_COMPLEX_LIBRARY zmumps_seq REQUIRED)
find_path(METIS_INCLUDE_DIR metis.h REQUIRED)
find_library(METIS_LIBRARY metis REQUIRED)

add_library(warmsolve_direct STATIC dissection.cpp mumps.cpp)
target_include_directories(warmsolve_direct SYSTEM PRIVATE ${MUMPS_INCLUDE_DIR} ${METIS_INCLUDE_DIR})
target_link_libraries(warmsolve_direct PRIVATE ${MUMPS_REAL_LIBRARY} ${MUMPS_COMPLEX_LIBRARY} ${METIS_LIBRARY})

if(WARMSOLVE_HAS_CUDSS)
  target_sources(warmsolve_direct PRIVATE cudss_factors.cpp cudss_library.cpp)
  target_include_directories(warmsolve_direct SYSTEM PRIVATE ${CUDSS_INCLUDE_DIR})
  target_link_libraries(warmsolve_direct PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
  set_source_files_properties(cudss_library.cpp PROPERTIES COMPILE_DEFINITIONS
    "WARMSOLVE_CUDSS_FOLDER=\"${CUDSS_LIBRARY_DIR}\";WARMSOLVE_CUDA_FOLDER=\"${CUDAToolkit_LIBRARY_DIR}\"")
else()
  target_sources(warmsolve_direct PRIVATE cudss_absent.cpp)
endif()
