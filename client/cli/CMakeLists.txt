find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_library(warmsolve_problems STATIC problems/cavity.cpp problems/dense.cpp problems/diffusion.cpp
                                      problems/elasticity.cpp)
target_link_libraries(warmsolve_problems PUBLIC warmsolve_io)

add_executable(warmsolve
  activity.cpp arguments.cpp generate.cpp inputs.cpp json.cpp layout.cpp main.cpp matrix_file.cpp monitor.cpp
  multiply.cpp request.cpp sessions.cpp solve.cpp sorted_rows.cpp text.cpp update.cpp)
target_compile_definitions(warmsolve PRIVATE WARMSOLVE_VERSION="${PROJECT_VERSION}")
target_link_libraries(warmsolve PRIVATE warmsolve_client warmsolve_problems CLI11::CLI11
                                        nlohmann_json::nlohmann_json)
