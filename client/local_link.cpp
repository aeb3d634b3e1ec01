#include "client/local_link.hpp"

#include <algorithm>
#include <limits>

namespace warmsolve::detail {
namespace {

using Clock = FrameSocket::Clock;

constexpr std::size_t kLongestReply = std::numeric_limits<std::int32_t>::max();
/// Beyond this, sleeping adds under one percent to a solve.
constexpr std::chrono::milliseconds kSpinTime(10);
/// How long a cancelled solve's reply is awaited. Once it has come, the daemon no longer writes x. A set-up
/// can take longer, but then x is not written at all.
constexpr std::chrono::seconds kCancelGrace(1);

Error lost_connection() {
  return {ErrorCode::unavailable, "the connection to the daemon was lost"};
}

void throw_if_refused(const v1::LocalReply& reply) {
  if (reply.error_code() != 0) throw Error(error_code_from_wire(reply.error_code()), reply.error_message());
}

/// Waits for a reply, and hangs up at the deadline. False if it is no longer worth waiting for.
bool await_reply(const FrameSocket& socket, const Control& control) {
  constexpr std::chrono::milliseconds kTurn(100);
  const auto deadline = control.deadline.value_or(Clock::time_point::max());
  while (!control.stop.stop_requested() && Clock::now() < deadline) {
    if (socket.wait(std::min<Clock::duration>(kTurn, deadline - Clock::now()))) return true;
  }
  socket.hang_up();
  return socket.wait(kCancelGrace);
}

void cancel_and_await_reply(FrameSocket& socket) {
  socket.hang_up();
  v1::LocalReply reply;
  while (socket.wait(kCancelGrace) && socket.receive(reply, kLongestReply) && reply.has_residuals()) {
  }
}

v1::Range make_range(const Region& region, std::size_t offset, std::size_t bytes) {
  v1::Range range;
  range.set_region(region.id);
  range.set_offset(offset);
  range.set_bytes(bytes);
  return range;
}

}  // namespace

/// The use of a lane for one call.
class LocalLink::Loan {
 public:
  explicit Loan(LocalLink& link) : link_(link), lane_(link.take_lane()) {}
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() { link_.give_back(std::move(lane_)); }

  Lane& lane() { return lane_; }

 private:
  LocalLink& link_;
  Lane lane_;
};

std::shared_ptr<LocalLink> LocalLink::open(const Address& address) {
  if (!address.is_unix()) return nullptr;
  FrameSocket trunk(connect_unix(address.shared_memory_path()));
  if (!trunk.peer_is_this_user()) return nullptr;
  auto link = std::make_shared<LocalLink>(std::move(trunk));
  link->give_back(link->take_lane());  // So that the first solve need not wait for one.
  return link;
}

LocalLink::Lane LocalLink::take_lane() {
  if (const std::lock_guard lock(mutex_); !idle_lanes_.empty()) {
    Lane lane = std::move(idle_lanes_.back());
    idle_lanes_.pop_back();
    return lane;
  }
  v1::LocalRequest request;
  request.set_branch(true);
  v1::LocalReply reply;
  Descriptor branch;
  const std::lock_guard lock(trunk_mutex_);
  if (!trunk_.send(request) || !trunk_.receive(reply, kLongestReply, &branch)) throw lost_connection();
  throw_if_refused(reply);
  if (!branch) throw Error(ErrorCode::out_of_resources, "this process has too many open files");
  return {.socket = FrameSocket(std::move(branch)), .spin = reply.spin()};
}

void LocalLink::give_back(Lane lane) {
  if (lane.reusable) {
    const std::lock_guard lock(mutex_);
    idle_lanes_.push_back(std::move(lane));
  } else if (lane.staging) {
    lane.socket.hang_up();
    release(lane.staging->id);
  }
}

v1::LocalReply LocalLink::exchange(Lane& lane, const v1::LocalRequest& request, const SolvePlan* plan,
                                   Descriptor* passed) {
  static const Control uncontrolled;
  const Control& control = plan != nullptr ? plan->control() : uncontrolled;
  lane.reusable = false;
  v1::LocalReply reply;
  bool answered = lane.socket.send(request);
  if (answered) {
    const std::stop_callback on_stop(control.stop, [&] { lane.socket.hang_up(); });
    if (lane.spin) lane.socket.spin(kSpinTime);
    const auto receive = [&] {
      return await_reply(lane.socket, control) && lane.socket.receive(reply, kLongestReply, passed);
    };
    for (answered = receive(); answered && plan != nullptr && reply.has_residuals(); answered = receive()) {
      try {
        plan->notify(reply.residuals());
      } catch (...) {
        cancel_and_await_reply(lane.socket);
        throw;
      }
    }
  }
  throw_if_cut_short(control);
  if (!answered) throw lost_connection();
  lane.reusable = reply.error_code() != 0 || !request.solve().more();
  throw_if_refused(reply);
  return reply;
}

std::unique_ptr<Region> LocalLink::make_region(Lane& lane, std::size_t size) {
  v1::LocalRequest request;
  request.set_allocate(size);
  Descriptor file;
  const std::uint64_t id = exchange(lane, request, nullptr, &file).region();
  try {
    return std::make_unique<Region>(id, file, size);
  } catch (const Error&) {
    request.set_release(id);
    exchange(lane, request);
    throw;
  }
}

void LocalLink::release(std::uint64_t region) noexcept {
  try {
    v1::LocalRequest request;
    request.set_release(region);
    exchange(Loan(*this).lane(), request);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): closing the link frees the region too.
  }
}

std::shared_ptr<Region> LocalLink::allocate(std::size_t size) {
  const auto forget = [link = weak_from_this()](Region* region) {
    const std::unique_ptr<Region> owned(region);
    const auto self = link.lock();
    if (!self) return;
    {
      const std::lock_guard lock(self->mutex_);
      self->regions_.erase(region->mapping.bytes().data());
    }
    self->release(region->id);
  };
  std::shared_ptr<Region> region(make_region(Loan(*this).lane(), size).release(), forget);
  const std::lock_guard lock(mutex_);
  regions_.emplace(region->mapping.bytes().data(), region.get());
  return region;
}

std::optional<v1::Range> LocalLink::locate(std::span<const std::byte> bytes) {
  const std::lock_guard lock(mutex_);
  const auto after = regions_.upper_bound(bytes.data());
  if (after == regions_.begin()) return std::nullopt;
  const auto& [start, region] = *std::prev(after);
  const std::size_t offset =
      reinterpret_cast<std::uintptr_t>(bytes.data()) - reinterpret_cast<std::uintptr_t>(start);
  if (offset + bytes.size() > region->mapping.bytes().size()) return std::nullopt;
  return make_range(*region, offset, bytes.size());
}

v1::SolveReport LocalLink::solve_part(Lane& lane, Part& part, const SolvePlan& plan) {
  const std::size_t size = part.b.size();
  const auto b = locate(part.b);
  const auto x = locate(part.x);
  const auto guess = locate(part.guess);
  const bool stage_guess = !part.guess.empty() && !guess;

  // b and x share the first half of the staging region; the guess has the second.
  const std::size_t needed = stage_guess ? 2 * size : (b && x ? 0 : size);
  if (needed > (lane.staging ? lane.staging->mapping.bytes().size() : 0)) {
    if (const auto outgrown = std::move(lane.staging)) {
      v1::LocalRequest request;
      request.set_release(outgrown->id);
      exchange(lane, request);
    }
    lane.staging = make_region(lane, needed);
  }
  const auto stage = [&](std::span<const std::byte> source, std::size_t offset) {
    std::ranges::copy(source, lane.staging->mapping.bytes().subspan(offset).begin());
    return make_range(*lane.staging, offset, size);
  };

  v1::LocalRequest request;
  v1::LocalSolve& solve = *request.mutable_solve();
  *solve.mutable_request() = std::move(part.request);
  *solve.mutable_b() = b ? *b : stage(part.b, 0);
  *solve.mutable_x() = x ? *x : make_range(*lane.staging, 0, size);
  if (!part.guess.empty()) *solve.mutable_guess() = guess ? *guess : stage(part.guess, size);
  solve.set_more(!part.last);
  v1::LocalReply reply = exchange(lane, request, &plan);
  if (!x) std::ranges::copy(lane.staging->mapping.bytes().first(size), part.x.begin());
  return std::move(*reply.mutable_report());
}

v1::SolveReport LocalLink::solve(const SolvePlan& plan) {
  Loan loan(*this);
  return plan.run([&](Part& part) { return solve_part(loan.lane(), part, plan); });
}

}  // namespace warmsolve::detail
