#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <list>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "proto/posix.hpp"

namespace warmsolve::testing {

/// Forwards loopback TCP connections to a daemon's socket, as a network with some latency would.
class Proxy {
 public:
  /// The directions in which bytes pass. The others are held.
  enum class Open { both, to_daemon, to_client };

  Proxy(std::string socket_path, std::chrono::milliseconds round_trip);
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;
  ~Proxy();

  [[nodiscard]] const std::string& address() const { return address_; }
  void let_through(Open open);

  /// What each connection has carried towards the daemon.
  [[nodiscard]] std::vector<std::size_t> bytes_sent();

 private:
  struct Connection;

  void accept_connections();
  void forward(Connection& connection, Open direction);

  std::string socket_path_;
  std::chrono::milliseconds delay_;
  Descriptor listener_;
  std::string address_;

  std::mutex mutex_;  ///< Guards the next two.
  Open open_ = Open::both;
  std::list<Connection> connections_;
  std::condition_variable changed_;
  std::jthread acceptor_;
};

}  // namespace warmsolve::testing
