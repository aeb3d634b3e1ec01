#include "server/job.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "proto/options.hpp"
#include "proto/wire.hpp"
#include "server/convert.hpp"

namespace warmsolve::server {
namespace {

constexpr std::int64_t kMaxColumns = 65536;

std::int64_t columns_of(const v1::SolveRequest& request) {
  if (request.columns() < 0 || request.columns() > kMaxColumns) {
    throw Error(ErrorCode::invalid_input, fmt::format("columns must be from 1 to {} in one request, not {}",
                                                      kMaxColumns, request.columns()));
  }
  if (request.first_column() < 0 ||
      request.first_column() > std::numeric_limits<std::int64_t>::max() - kMaxColumns) {
    throw Error(ErrorCode::invalid_input, fmt::format("first_column cannot be {}", request.first_column()));
  }
  return std::max<std::int64_t>(request.columns(), 1);
}

}  // namespace

Job::Job(Core& core, const std::string& session, v1::Path path, std::function<bool()> abandoned)
    : core_(core),
      path_(path),
      request_(core.lifecycle),
      session_(core.sessions.find(session)),
      use_(session_->usage),
      watch_(core.watchdog,
             [&core, abandoned = std::move(abandoned)] { return core.lifecycle.aborting() || abandoned(); }) {
}

std::size_t Job::block_bytes(const v1::SolveRequest& request) const {
  return column_bytes() * columns_of(request);
}

std::size_t Job::alignment() const {
  return is_single(to_wire(session_->scalar_type)) ? sizeof(float) : sizeof(double);
}

void Job::throw_stopped() const {
  if (core_.lifecycle.aborting()) core_.lifecycle.check_serving();
  throw Error(ErrorCode::cancelled, "cancelled");
}

solvers::SolveReport Job::run(const solvers::Block& block, const solvers::SolveOptions& options) {
  solvers::System& system = *session_->system;
  core_.sessions.with_room([&] { system.prepare(options); });
  // A client that gave up during a long set-up may have put x to another use by now.
  if (watch_.token().stop_requested()) throw_stopped();
  const auto solve = [&] { return system.solve(block, options, watch_.token()); };
  // A block cannot be tried again, since its first solutions may have overwritten their right-hand sides.
  return block.columns == 1 ? core_.sessions.with_room(solve) : solve();
}

void Job::solve(const v1::SolveRequest& request, const Vectors& vectors, v1::SolveReport& report,
                const ResidualSink& sink) {
  validate(request.options());
  v1::Options merged = session_->defaults;
  merged.MergeFrom(request.options());
  solvers::SolveOptions options = to_solver(merged);
  options.make_room = [this] { return core_.sessions.evict(); };

  const solvers::Block block{.columns = columns_of(request),
                             .b = vectors.b,
                             .guess = vectors.guess,
                             .x = vectors.x,
                             .first_column = request.first_column()};
  const auto check_size = [&](std::string_view name, std::size_t size) {
    if (size == block_bytes(request)) return;
    throw Error(
        ErrorCode::invalid_input,
        fmt::format("{} has {} bytes, but {} x {} {} numbers need {}", name, size, session_->rows,
                    block.columns, choice_name(to_wire(session_->scalar_type)), block_bytes(request)));
  };
  check_size("b", block.b.size());
  check_size("x", block.x.size());
  if (request.with_guess() || !block.guess.empty()) check_size("guess", block.guess.size());

  if (!request.monitor()) return solve_in_turn(block, options, report);

  if (!sink)
    throw Error(ErrorCode::invalid_input, "monitor needs SolveStream, since Solve has only one reply");
  // The feed outlives the turn, so a slow reader holds up no other request.
  ResidualFeed feed(core_.host_memory, sink);
  options.monitor = [&](std::int64_t column, std::int64_t first_iteration, std::span<const double> norms) {
    feed.post(column, first_iteration, norms);
  };
  solve_in_turn(block, options, report);
  feed.flush();
}

void Job::solve_in_turn(const solvers::Block& block, const solvers::SolveOptions& options,
                        v1::SolveReport& report) {
  const auto arrival = Clock::now();
  const TurnQueue::Turn turn(session_->turns, watch_.token());
  if (!turn.granted() || watch_.token().stop_requested()) throw_stopped();
  const std::chrono::duration<double, std::milli> waited = Clock::now() - arrival;

  const solvers::SolveReport result = run(block, options);
  if (result.columns.empty() || result.columns.back().reason == solvers::StopReason::cancelled)
    throw_stopped();
  session_->solves += block.columns;

  to_wire(result, report);
  report.set_device(core_.device_name);
  report.set_session(session_->id);
  report.mutable_timing_ms()->set_queue(waited.count());
  report.mutable_transfers()->set_path(path_);
  spdlog::debug("session {}: {} columns, {} iterations, relative residual {:.2e}, {:.3f} ms", session_->id,
                block.columns, report.iterations(), report.relative_residual(), result.solve_ms);
}

void Job::row_sums(std::span<std::byte> sums) {
  const TurnQueue::Turn turn(session_->turns, watch_.token());
  if (!turn.granted()) throw_stopped();
  core_.sessions.with_room([&] { session_->system->row_sums(sums); });
}

}  // namespace warmsolve::server
