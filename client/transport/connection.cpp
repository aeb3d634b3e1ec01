#include "client/transport/connection.hpp"

#include <cerrno>
#include <cstring>

#include "client/transport/cut_short.hpp"

namespace warmsolve::detail {
namespace {

using Clock = std::chrono::steady_clock;
using State = Sighting::State;

ChannelKeys keys_for(const Endpoint& endpoint) {
  ChannelKeys keys(endpoint.given, endpoint.credentials);
  keys.tls = keys.tls || (keys.tcp && !endpoint.address.is_loopback());
  if (keys.tls && keys.name.empty() && endpoint.given.host != endpoint.address.host)
    keys.name = endpoint.given.host;
  return keys;
}

Sighting answer_of(std::shared_ptr<Connection> connection, v1::StatusReply status) {
  return {.address = connection->address,
          .state = status.draining() ? State::draining : State::serving,
          .connection = std::move(connection),
          .status = std::move(status)};
}

/// Nothing if the connection has broken. Throws if the daemon is silent.
std::optional<v1::StatusReply> status_by(const Connection& known, std::chrono::seconds patience,
                                         const Control& control) {
  const auto end = Clock::now() + patience - std::chrono::milliseconds(10);  // gRPC has a clock of its own.
  try {
    return known.rpc.status(patience, control);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unavailable || Clock::now() >= end) throw;
    return std::nullopt;
  }
}

Sighting ask_once(const Endpoint& endpoint, const std::shared_ptr<Connection>& known, bool redial,
                  std::chrono::seconds patience, const Control& control) {
  const Address& address = endpoint.address;
  bool gone = false;
  try {
    if (auto status = known && !redial ? status_by(*known, patience, control) : std::nullopt) {
      if (status->run() == known->run) return answer_of(known, std::move(*status));
    }
    if (address.is_unix() && !connect_unix(address.path)) {  // gRPC would bury the cause.
      gone = errno == ENOENT || errno == ECONNREFUSED;
      throw_errno(ErrorCode::unavailable, "no daemon answers at " + address.text());
    }
    auto fresh = std::make_shared<Connection>(endpoint);
    v1::StatusReply status = fresh->rpc.status(patience, control);
    if (known && status.run() == known->run) {
      known->rpc.reconnect(patience);
      return answer_of(known, std::move(status));
    }
    fresh->run = status.run();
    fresh->daemon_stages = !status.devices().empty() && status.devices(0).staged();
    fresh->local = LocalLinks::open(address);
    return answer_of(std::move(fresh), std::move(status));
  } catch (const Error& error) {
    throw_if_cut_short(control);
    // gRPC has the cause only in its text. Without it the daemon counts as silent, which is the safe side.
    gone = gone || std::strstr(error.what(), "Connection refused") != nullptr;
    const State failure = gone ? State::gone : State::silent;
    return {.address = address.text(),
            .state = error.code() == ErrorCode::unavailable ? failure : State::refusing,
            .error = error};
  }
}

}  // namespace

Connection::Connection(const Endpoint& where)
    : endpoint(where),
      address(where.address.text()),
      keys(keys_for(where)),
      rpc(where.address, keys),
      remote(where.address, keys, Pings::on),
      // A ping that is answered while this process is suspended would seem lost, and end the tied sessions.
      remote_anchors_(where.address, keys, Pings::off) {}

bool Connection::is_anchored() const {
  return anchor_ && (*anchor_)->is_quiet() && !(*anchor_)->has_ended();
}

Connection::Tie Connection::tie(const std::string& session) {
  v1::LinkRequest request;
  request.set_tie(session);
  const std::lock_guard lock(anchor_mutex_);
  if (!is_anchored())
    anchor_ = std::make_shared<Links::Loan>(local ? static_cast<Links&>(*local) : remote_anchors_);
  try {
    (*anchor_)->ask(request, {.deadline = Clock::now() + kSolePatience});
  } catch (const Error& error) {
    throw error.code() == ErrorCode::deadline_exceeded ? lost_connection() : error;
  }
  return anchor_;
}

bool Connection::holds(const Tie& tie) {
  const std::lock_guard lock(anchor_mutex_);
  return !tie.expired() && is_anchored();
}

Sighting ask_status(const Endpoint& endpoint, const std::shared_ptr<Connection>& known, bool redial,
                    std::chrono::seconds patience, const Control& control) {
  const Clock::time_point end = Clock::now() + patience;
  Sighting seen = ask_once(endpoint, known, redial, patience, control);
  // A dying daemon's listener can outlast its connections: it takes the call, and then resets it.
  const bool was_cut_off = known && seen.state == State::silent && Clock::now() < end;
  return was_cut_off ? ask_once(endpoint, known, redial, patience, control) : seen;
}

}  // namespace warmsolve::detail
