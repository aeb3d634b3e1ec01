find_package(FastFloat REQUIRED)
find_package(fmt REQUIRED)
find_package(LibArchive REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(matio REQUIRED IMPORTED_TARGET matio)

add_library(warmsolve_io STATIC
  arrays.cpp cell.cpp columns.cpp market.cpp market_header.cpp market_text.cpp matlab.cpp matlab_check.cpp
  npy.cpp npz.cpp output_file.cpp petsc.cpp read.cpp source.cpp structure.cpp table.cpp text.cpp write.cpp)
target_link_libraries(warmsolve_io PUBLIC fmt::fmt
                                   PRIVATE FastFloat::fast_float LibArchive::LibArchive PkgConfig::matio
                                           Threads::Threads ZLIB::ZLIB)
