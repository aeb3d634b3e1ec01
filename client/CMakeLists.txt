find_package(PkgConfig REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

add_library(warmsolve_client STATIC client.cpp content_key.cpp conversion.cpp local_link.cpp private_daemon.cpp
                                    rpc.cpp session.cpp solve_plan.cpp split_solve.cpp)
target_link_libraries(warmsolve_client PUBLIC warmsolve_proto PRIVATE PkgConfig::xxhash)

add_subdirectory(io)
add_subdirectory(cli)
