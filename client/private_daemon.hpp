#pragma once

#include "proto/address.hpp"

namespace warmsolve::detail {

/// Returns once a daemon listens at this user's private socket, starting one if need be. Callers that race
/// get the same one. Throws an Error with the cause if it does not start.
void ensure_private_daemon(const Address& address);

/// Returns once no daemon holds this Unix socket.
void await_exit(const Address& address);

}  // namespace warmsolve::detail
