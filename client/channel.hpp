#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <chrono>
#include <memory>

#include "client/control.hpp"
#include "proto/address.hpp"

namespace warmsolve::detail {

/// A channel with a connection of its own.
inline std::shared_ptr<grpc::Channel> open_channel(const Address& address) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);  // A report's histories can be long.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Retries would keep a copy of what is streamed, and a shared pool would inherit another client's back-off.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  if (address.is_unix()) arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, "localhost");
  return grpc::CreateCustomChannel(address.grpc_target(), grpc::InsecureChannelCredentials(), arguments);
}

/// On gRPC's clock. The greatest time is none.
inline std::chrono::system_clock::time_point deadline_of(const Control& control) {
  using std::chrono::steady_clock;
  using std::chrono::system_clock;
  if (!control.deadline || *control.deadline == steady_clock::time_point::max())
    return system_clock::time_point::max();
  return system_clock::now() + (*control.deadline - steady_clock::now());
}

}  // namespace warmsolve::detail
