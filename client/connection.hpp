#pragma once

#include <memory>

#include "client/local_link.hpp"
#include "client/rpc.hpp"
#include "proto/address.hpp"

namespace warmsolve::detail {

/// What a client and its sessions share.
struct Connection {
  explicit Connection(const Address& daemon) : address(daemon.text()), rpc(daemon) {}

  std::string address;
  Rpc rpc;
  std::shared_ptr<LocalLink> local;  ///< Null without shared memory.
};

}  // namespace warmsolve::detail
