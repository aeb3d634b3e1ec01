#pragma once

#include <string>

#include "proto/address.hpp"

namespace warmsolve::detail {

/// The warmsolved beside this program, or else on PATH. Empty if there is none.
std::string find_daemon_program();

/// Returns once a daemon listens at this user's private socket, starting one if need be. Callers that race
/// get the same one. Throws an Error with the cause if it does not start.
void ensure_private_daemon(const Address& address);

/// Returns once no daemon holds this Unix socket.
void await_exit(const Address& address);

}  // namespace warmsolve::detail
