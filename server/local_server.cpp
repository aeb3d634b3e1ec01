#include "server/local_server.hpp"

#include <poll.h>
#include <spdlog/spdlog.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <optional>

#include "proto/address.hpp"
#include "server/job.hpp"

namespace warmsolve::server {
namespace {

constexpr std::size_t kLongestRequest = std::size_t{64} << 10;
/// A client that solves in a loop is back within this time. The CPU device's threads need the cores instead.
constexpr std::chrono::milliseconds kSpinTime(2);

Descriptor listen_on(const std::string& path) {
  Descriptor listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_un address = unix_socket_address(path);
  if (!listener || bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0) {
    throw_errno(ErrorCode::unavailable, "cannot listen on " + in_quotes(path));
  }
  return listener;
}

}  // namespace

class LocalServer::Connection {
 public:
  Connection(LocalServer& server, FrameSocket socket, std::shared_ptr<RegionTable> regions)
      : server_(server),
        core_(server.core_),
        socket_(std::move(socket)),
        regions_(std::move(regions)),
        thread_([this] { serve(); }) {}

  void break_off() const { socket_.break_off(); }
  [[nodiscard]] bool finished() const { return finished_; }

 private:
  void serve() {
    const Usage::Use client(core_.clients);
    v1::LocalRequest request;
    v1::LocalReply reply;
    while (socket_.receive(request, kLongestRequest)) {
      const Descriptor passed = answer(request, reply);
      {
        // The session is idle by the time the client hears, but a drain still waits for the reply.
        const Usage::Use replying(core_.lifecycle.requests());
        if (reply.error_code() != 0 || !request.solve().more()) job_.reset();
        if (!socket_.send(reply, passed)) break;
      }
      reply.Clear();
      if (core_.on_gpu() && request.has_solve()) socket_.spin(kSpinTime);
    }
    job_.reset();
    regions_.reset();
    socket_.break_off();
    finished_ = true;
  }

  /// Returns the descriptor that goes with the reply, if any.
  Descriptor answer(const v1::LocalRequest& request, v1::LocalReply& reply) {
    try {
      Descriptor passed;
      switch (request.kind_case()) {
        case v1::LocalRequest::kSolve:
          solve(request.solve(), *reply.mutable_report());
          break;
        case v1::LocalRequest::kAllocate:
          reply.set_region(regions_->add(server_.pool_.make(request.allocate(), passed)));
          break;
        case v1::LocalRequest::kRelease:
          regions_->release(request.release());
          break;
        case v1::LocalRequest::kBranch:
          passed = branch();
          reply.set_spin(core_.on_gpu());
          break;
        default:
          throw Error(ErrorCode::invalid_input, "unknown kind of request");
      }
      return passed;
    } catch (const std::exception&) {
      const Error error = current_error(core_.lifecycle);
      reply.Clear();
      reply.set_error_code(static_cast<int>(error.code()));
      reply.set_error_message(error.what());
      return {};
    }
  }

  void solve(const v1::LocalSolve& message, v1::SolveReport& report) {
    if (!job_) {
      job_.emplace(core_, message.request().session(), v1::PATH_SHARED_MEMORY,
                   [this] { return socket_.peer_has_hung_up(); });
    }
    const std::size_t alignment = job_->alignment();
    const RegionBytes b = regions_->resolve(message.b(), "b", alignment);
    const RegionBytes x = regions_->resolve(message.x(), "x", alignment);
    const RegionBytes guess =
        message.has_guess() ? regions_->resolve(message.guess(), "guess", alignment) : RegionBytes{};
    const auto send_residuals = [this](v1::Residuals&& residuals) {
      v1::LocalReply interim;
      *interim.mutable_residuals() = std::move(residuals);
      return socket_.send(interim);
    };
    job_->solve(message.request(), {.b = b.bytes, .guess = guess.bytes, .x = x.bytes}, report,
                send_residuals);
  }

  Descriptor branch() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      throw_errno(ErrorCode::out_of_resources, "the daemon cannot open another connection");
    }
    Descriptor theirs(ends[0]);
    server_.start(FrameSocket(Descriptor(ends[1])), regions_);
    return theirs;
  }

  LocalServer& server_;
  Core& core_;
  FrameSocket socket_;
  std::shared_ptr<RegionTable> regions_;
  std::optional<Job> job_;  ///< Lasts from a solve's first part to its last.
  std::atomic<bool> finished_ = false;
  std::jthread thread_;
};

LocalServer::LocalServer(Core& core, const std::string& path)
    : core_(core), pool_(core), listener_(listen_on(path)), close_event_(make_event()), acceptor_([this] {
        accept_connections();
      }) {}

LocalServer::~LocalServer() {
  eventfd_write(close_event_.get(), 1);
  acceptor_.join();
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  for (const Connection& connection : connections_) connection.break_off();
  connections_.clear();
}

void LocalServer::accept_connections() {
  std::array watched{pollfd{.fd = listener_.get(), .events = POLLIN},
                     pollfd{.fd = close_event_.get(), .events = POLLIN}};
  while (TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), -1)) > 0 && watched[1].revents == 0) {
    try {
      Descriptor accepted(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
      if (!accepted) throw_errno(ErrorCode::out_of_resources, "accept");
      FrameSocket socket(std::move(accepted));
      if (!socket.peer_is_this_user()) throw Error(ErrorCode::permission_denied, "it is another user's");
      start(std::move(socket), std::make_shared<RegionTable>());
    } catch (const std::exception& error) {
      spdlog::warn("refused a shared-memory connection: {}", error.what());
      std::this_thread::sleep_for(std::chrono::milliseconds(100));  // A lack of descriptors lasts a while.
    }
  }
}

void LocalServer::start(FrameSocket socket, std::shared_ptr<RegionTable> regions) {
  const std::lock_guard lock(mutex_);
  if (closing_) throw Error(ErrorCode::unavailable, "the daemon is shutting down");
  connections_.remove_if([](const Connection& connection) { return connection.finished(); });
  connections_.emplace_back(*this, std::move(socket), std::move(regions));
}

}  // namespace warmsolve::server
