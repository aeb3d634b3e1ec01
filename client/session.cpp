#include "client/session.hpp"

#include <fmt/format.h>

#include "client/connection.hpp"
#include "client/conversion.hpp"
#include "client/split_solve.hpp"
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
    : connection_(std::move(connection)),
      id_(info.id()),
      rows_(info.matrix().rows()),
      scalar_type_(info.matrix().scalar_type()),
      defaults_(info.defaults()) {}

v1::SolveReport Session::solve(Numbers b, MutableNumbers x, const SolveSettings& settings) const {
  const auto start = std::chrono::steady_clock::now();
  detail::check_vectors(rows_, b, x, settings.guess);
  const bool alike = b.type() == scalar_type_ && x.type() == scalar_type_ &&
                     (settings.guess.empty() || settings.guess.type() == scalar_type_);
  v1::SolveReport report = alike ? send(b, x, settings) : convert_and_send(b, x, settings);
  const std::chrono::duration<double, std::milli> total = std::chrono::steady_clock::now() - start;
  report.mutable_timing_ms()->set_total(total.count());
  return report;
}

v1::SolveReport Session::send(Numbers b, MutableNumbers x, const SolveSettings& settings) const {
  const detail::SolvePlan plan(*this, b, x, settings);
  return use_shared_memory(*connection_, settings.path) ? connection_->local->solve(plan)
                                                        : connection_->rpc.solve(plan);
}

v1::SolveReport Session::convert_and_send(Numbers b, MutableNumbers x, const SolveSettings& settings) const {
  const bool complex = is_complex(scalar_type_) || is_complex(b.type()) ||
                       (!settings.guess.empty() && is_complex(settings.guess.type()));
  if (complex && !is_complex(x.type())) {
    throw Error(ErrorCode::invalid_input,
                fmt::format("x is {}, but must be complex when the matrix, b or the guess is",
                            choice_name(x.type())));
  }
  const v1::ScalarType type = scalar_type_of(complex, is_single(scalar_type_));
  const auto work = OwnedNumbers::zeros(type, b.size());
  const auto guess = OwnedNumbers::zeros(type, settings.guess.size());
  convert(b, work.view, rows_, "b");
  convert(settings.guess, guess.view, rows_, "the guess", Underflow::allow);

  SolveSettings converted = settings;
  converted.guess = guess.view;
  v1::SolveReport report = type == scalar_type_ ? send(work.view, work.view, converted)
                                                : detail::solve_split(*this, defaults_, work.view, converted);
  convert(work.view, x, rows_, "the solution");
  return report;
}

void Session::row_sums(MutableNumbers sums, const Control& control) const {
  const auto own = OwnedNumbers::zeros(scalar_type_, rows_);
  connection_->rpc.row_sums(id_, own.view.bytes(), control);
  convert(own.view, sums, rows_, "A times ones");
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
