find_package(FastFloat REQUIRED)
find_package(fmt REQUIRED)
find_package(LibArchive REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

add_library(warmsolve_io STATIC
  arrays.cpp market.cpp market_header.cpp market_text.cpp npy.cpp npz.cpp output_file.cpp read.cpp source.cpp
  write.cpp)
target_link_libraries(warmsolve_io PUBLIC fmt::fmt
                                   PRIVATE FastFloat::fast_float LibArchive::LibArchive Threads::Threads ZLIB::ZLIB)
