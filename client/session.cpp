#include "client/session.hpp"

#include <fmt/format.h>

#include "client/connection.hpp"
#include "proto/options.hpp"

namespace warmsolve {
namespace {

bool use_shared_memory(const detail::Connection& connection, v1::Path path) {
  switch (path) {
    case v1::PATH_AUTO:
      return connection.local != nullptr;
    case v1::PATH_STREAM:
      return false;
    case v1::PATH_SHARED_MEMORY:
      if (connection.local) return true;
      throw Error(
          ErrorCode::invalid_input,
          fmt::format("path shared-memory needs the Unix socket of a daemon that this user runs on this "
                      "host, which {} is not",
                      connection.address));
    default:
      throw Error(ErrorCode::invalid_input,
                  fmt::format("path must be auto, shared-memory or stream, not {}", choice_name(path)));
  }
}

}  // namespace

Session::Session(std::shared_ptr<detail::Connection> connection, const v1::SessionInfo& info)
    : connection_(std::move(connection)), id_(info.id()), rows_(info.matrix().rows()) {}

v1::SolveReport Session::solve(std::span<const double> b, std::span<double> x,
                               const SolveSettings& settings) const {
  const auto start = std::chrono::steady_clock::now();
  const detail::SolvePlan plan(*this, b, x, settings);
  v1::SolveReport report = use_shared_memory(*connection_, settings.path) ? connection_->local->solve(plan)
                                                                          : connection_->rpc.solve(plan);
  const std::chrono::duration<double, std::milli> total = std::chrono::steady_clock::now() - start;
  report.mutable_timing_ms()->set_total(total.count());
  return report;
}

std::vector<double> Session::row_sums(const Control& control) const {
  std::vector<double> sums(rows_);
  connection_->rpc.row_sums(id_, sums, control);
  return sums;
}

v1::SessionInfo Session::describe() const {
  v1::DescribeRequest request;
  request.set_session(id_);
  return connection_->rpc.describe(request);
}

void Session::drop() const {
  connection_->rpc.drop(id_);
}

}  // namespace warmsolve
