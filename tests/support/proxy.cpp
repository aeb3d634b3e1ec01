#include "tests/support/proxy.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <utility>

#include "proto/address.hpp"

namespace warmsolve::testing {

struct Proxy::Connection {
  Descriptor client;
  Descriptor daemon;
  std::size_t bytes_sent = 0;
  std::jthread to_daemon;
  std::jthread to_client;
};

Proxy::Proxy(std::string socket_path, std::chrono::milliseconds round_trip)
    : socket_path_(std::move(socket_path)),
      delay_(round_trip / 2),
      listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in where{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof(where);
  auto* general = reinterpret_cast<sockaddr*>(&where);
  if (bind(listener_.get(), general, size) != 0 || listen(listener_.get(), SOMAXCONN) != 0 ||
      getsockname(listener_.get(), general, &size) != 0) {
    throw_errno(ErrorCode::unavailable, "the proxy cannot listen");
  }
  address_ = "127.0.0.1:" + std::to_string(ntohs(where.sin_port));
  acceptor_ = std::jthread([this] { accept_connections(); });
}

Proxy::~Proxy() {
  shutdown(listener_.get(), SHUT_RDWR);
  acceptor_.join();
  let_through(Open::both);
  for (const Connection& connection : connections_) {
    shutdown(connection.client.get(), SHUT_RDWR);
    shutdown(connection.daemon.get(), SHUT_RDWR);
  }
  connections_.clear();
}

void Proxy::let_through(Open open) {
  const std::lock_guard lock(mutex_);
  open_ = open;
  changed_.notify_all();
}

std::vector<std::size_t> Proxy::bytes_sent() {
  const std::lock_guard lock(mutex_);
  std::vector<std::size_t> bytes;
  for (const Connection& connection : connections_) bytes.push_back(connection.bytes_sent);
  return bytes;
}

void Proxy::accept_connections() {
  while (Descriptor client{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
    const std::lock_guard lock(mutex_);
    Connection& connection =
        connections_.emplace_back(Connection{std::move(client), connect_unix(socket_path_)});
    connection.to_daemon = std::jthread([this, &connection] { forward(connection, Open::to_daemon); });
    connection.to_client = std::jthread([this, &connection] { forward(connection, Open::to_client); });
  }
}

void Proxy::forward(Connection& connection, Open direction) {
  const bool outward = direction == Open::to_daemon;
  const int from = (outward ? connection.client : connection.daemon).get();
  const int to = (outward ? connection.daemon : connection.client).get();
  std::vector<char> buffer(std::size_t{4} << 20);
  for (ssize_t size = 0; (size = recv(from, buffer.data(), buffer.size(), 0)) > 0;) {
    std::this_thread::sleep_for(delay_);
    {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return open_ == Open::both || open_ == direction; });
      if (outward) connection.bytes_sent += size;
    }
    if (send(to, buffer.data(), size, MSG_NOSIGNAL) != size) break;
  }
  shutdown(to, SHUT_RDWR);
}

}  // namespace warmsolve::testing
