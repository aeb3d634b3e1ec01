#include "client/solve_plan.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "proto/error.hpp"
#include "proto/wire.hpp"

namespace warmsolve::detail {
namespace {

constexpr std::int64_t kPartNumbers = (std::int64_t{64} << 20) / sizeof(double);
constexpr std::int64_t kPartColumns = 1024;  // Bounds a report.

void check_beside_b(std::string_view name, std::size_t size, std::size_t size_of_b) {
  if (size == size_of_b) return;
  throw Error(ErrorCode::invalid_input,
              fmt::format("{} has {} numbers, but b has {}", name, size, size_of_b));
}

void check_same_or_apart(std::span<const double> x, std::string_view name, std::span<const double> input) {
  const std::less<> before;
  if (x.data() != input.data() && before(x.data(), input.data() + input.size()) &&
      before(input.data(), x.data() + x.size())) {
    throw Error(ErrorCode::invalid_input, fmt::format("x overlaps {} without being the same array", name));
  }
}

}  // namespace

void throw_if_cut_short(const Control& control) {
  if (control.stop.stop_requested()) throw Error(ErrorCode::cancelled, "cancelled");
  if (control.deadline && std::chrono::steady_clock::now() >= *control.deadline) {
    throw Error(ErrorCode::deadline_exceeded, "the deadline has passed");
  }
}

SolvePlan::SolvePlan(const Session& session, std::span<const double> b, std::span<double> x,
                     const SolveSettings& settings)
    : session_(session), b_(b), x_(x), settings_(settings) {
  if (b.empty() || session.rows() == 0 || b.size() % session.rows() != 0) {
    throw Error(
        ErrorCode::invalid_input,
        fmt::format("b has {} numbers, but each right-hand side needs {}, one for each row of the matrix",
                    b.size(), session.rows()));
  }
  check_beside_b("x", x.size(), b.size());
  check_same_or_apart(x, "b", b);
  if (settings.guess.empty()) return;
  check_beside_b("the guess", settings.guess.size(), b.size());
  check_same_or_apart(x, "the guess", settings.guess);
}

v1::SolveReport SolvePlan::run(const std::function<v1::SolveReport(Part&)>& solve) const {
  const std::int64_t rows = session_.rows();
  const std::int64_t columns = std::ssize(b_) / rows;
  const std::int64_t step = std::clamp<std::int64_t>(kPartNumbers / rows, 1, kPartColumns);
  v1::SolveReport report;
  for (std::int64_t first = 0; first < columns; first += step) {
    throw_if_cut_short(control());
    const std::int64_t count = std::min(step, columns - first);
    const auto slice = [&](auto all) { return all.empty() ? all : all.subspan(first * rows, count * rows); };
    Part part{.b = std::as_bytes(slice(b_)),
              .guess = std::as_bytes(slice(settings_.guess)),
              .x = std::as_writable_bytes(slice(x_)),
              .last = first + count == columns};
    part.request.set_session(session_.id());
    *part.request.mutable_options() = settings_.options;
    part.request.set_columns(count);
    part.request.set_first_column(first);
    part.request.set_with_guess(!part.guess.empty());
    append_part(report, solve(part));
    if (control().progress) control().progress(first + count, columns);
  }
  return report;
}

}  // namespace warmsolve::detail
