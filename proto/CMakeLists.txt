find_package(Protobuf REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(Threads REQUIRED)
# The daemon, the client and the tests link these too.
set_target_properties(gRPC::grpc++ gRPC::grpc++_reflection PROPERTIES IMPORTED_GLOBAL ON)

set(generated_dir ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(stem ${generated_dir}/warmsolve/v1)
set(schemas warmsolve/v1/options.proto warmsolve/v1/metrics.proto warmsolve/v1/warmsolve.proto warmsolve/v1/link.proto)
set(generated ${stem}/options.pb.cc ${stem}/metrics.pb.cc ${stem}/warmsolve.pb.cc ${stem}/link.pb.cc
              ${stem}/warmsolve.grpc.pb.cc)
list(TRANSFORM generated REPLACE "\\.cc$" ".h" OUTPUT_VARIABLE generated_headers)
file(MAKE_DIRECTORY ${generated_dir})
add_custom_command(
  OUTPUT ${generated} ${generated_headers}
  COMMAND protobuf::protoc -I . -I ${Protobuf_INCLUDE_DIR} --cpp_out=${generated_dir} ${schemas}
  COMMAND protobuf::protoc -I . -I ${Protobuf_INCLUDE_DIR} --grpc_out=${generated_dir}
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> warmsolve/v1/warmsolve.proto
  DEPENDS ${schemas}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMENT "Generating the protocol's C++ code")
set_source_files_properties(${generated} PROPERTIES COMPILE_OPTIONS -w)

add_library(warmsolve_proto STATIC ${generated} address.cpp chunks.cpp error.cpp event_log.cpp frame_socket.cpp
                                   options.cpp posix.cpp wire.cpp)
target_include_directories(warmsolve_proto SYSTEM PUBLIC ${generated_dir})
target_link_libraries(warmsolve_proto PUBLIC protobuf::libprotobuf gRPC::grpc++ fmt::fmt Threads::Threads)
