#include "client/session.hpp"

#include <fmt/format.h>

#include <array>

#include "client/connection.hpp"
#include "client/content_key.hpp"
#include "client/conversion.hpp"
#include "client/routes.hpp"
#include "client/split_solve.hpp"
#include "proto/event_log.hpp"
#include "proto/options.hpp"

namespace warmsolve {
namespace {

std::string in_words(const v1::Shape& shape) {
  return fmt::format("a {} x {} {} matrix with {} entries", shape.rows(), shape.columns(),
                     choice_name(shape.layout()), shape.entries());
}

}  // namespace

Session::Session(std::shared_ptr<detail::Connection> connection, const v1::SessionInfo& info)
    : connection_(std::move(connection)),
      id_(info.id()),
      shape_(info.shape()),
      pattern_key_(info.pattern_key()),
      defaults_(info.defaults()) {}

v1::SolveReport Session::solve(Numbers b, MutableNumbers x, const SolveSettings& settings) const {
  return run({.multiply = false, .lengths = vector_lengths(shape_, defaults_, /*multiply=*/false)}, b, x,
             settings);
}

v1::SolveReport Session::multiply(Numbers x, MutableNumbers y, const SolveSettings& settings) const {
  return run({.multiply = true, .lengths = product_shape(settings.options)}, x, y, settings);
}

Lengths Session::product_shape(const v1::Options& options) const {
  return vector_lengths(shape_, merge_options(defaults_, options), /*multiply=*/true);
}

v1::SolveReport Session::run(const detail::Operation& operation, Numbers b, MutableNumbers x,
                             const SolveSettings& settings) const {
  const auto start = std::chrono::steady_clock::now();
  operation.check_vectors(b, x, settings.guess);
  const bool alike = b.type() == scalar_type() && x.type() == scalar_type() &&
                     (settings.guess.empty() || settings.guess.type() == scalar_type());
  v1::SolveReport report =
      alike ? send(operation, b, x, settings) : convert_and_send(operation, b, x, settings);
  report.mutable_timing_ms()->set_total(detail::ms_since(start));
  conclude_log(report);
  return report;
}

v1::SolveReport Session::send(const detail::Operation& operation, Numbers b, MutableNumbers x,
                              const SolveSettings& settings) const {
  detail::SolvePlan plan(*this, operation, b, x, settings);
  return detail::send_solve(*connection_, plan);
}

v1::SolveReport Session::convert_and_send(const detail::Operation& operation, Numbers b, MutableNumbers x,
                                          const SolveSettings& settings) const {
  const bool product = operation.multiply;
  for (const Numbers vector : {b, Numbers(x), settings.guess}) {
    vector.require_host(fmt::format("a {} whose vectors are not all {}", product ? "product" : "solve",
                                    choice_name(scalar_type())));
  }
  const bool complex = is_complex(scalar_type()) || is_complex(b.type()) ||
                       (!settings.guess.empty() && is_complex(settings.guess.type()));
  if (complex && !is_complex(x.type())) {
    throw Error(ErrorCode::invalid_input,
                fmt::format("{} is {}, but must be complex when the matrix{} is", operation.output_name(),
                            choice_name(x.type()), product ? " or x" : ", b or the guess"));
  }
  const v1::ScalarType type = scalar_type_of(complex, is_single(scalar_type()));
  const auto input = OwnedNumbers::zeros(type, b.size());
  const auto output = product ? OwnedNumbers::zeros(type, x.size()) : input;
  const auto guess = OwnedNumbers::zeros(type, settings.guess.size());
  convert(b, input.view, operation.lengths.input, operation.input_name());
  convert(settings.guess, guess.view, rows(), "the guess", Underflow::allow);

  SolveSettings converted = settings;
  converted.guess = guess.view;
  const auto by_parts = [&] {
    return product ? detail::multiply_split(*this, input.view, output.view, converted)
                   : detail::solve_split(*this, defaults_, input.view, converted);
  };
  v1::SolveReport report =
      type == scalar_type() ? send(operation, input.view, output.view, converted) : by_parts();
  convert(output.view, x, operation.lengths.output, product ? "the product" : "the solution");
  return report;
}

std::future<v1::SolveReport> Session::solve_async(Numbers b, MutableNumbers x, SolveSettings settings) const {
  // The task lets go of its session first, so that a caller who has the result is the last to hold the
  // client.
  const auto task = std::make_shared<std::packaged_task<v1::SolveReport()>>(
      [session = *this, b, x, settings = std::move(settings)]() mutable {
        return Session(std::move(session)).solve(b, x, settings);
      });
  std::future<v1::SolveReport> result = task->get_future();
  connection_->async_solves.post([task] { (*task)(); });
  return result;
}

v1::UpdateReport Session::update(Numbers values, const UpdateSettings& settings) const {
  const auto start = std::chrono::steady_clock::now();
  Numbers second = settings.preconditioning_values;
  const std::array converted{
      match_type(values, scalar_type(), std::ssize(values), "the update"),
      match_type(second, scalar_type(), std::ssize(second), "the preconditioning matrix")};
  v1::UpdateHeader header;
  header.set_session(id_);
  header.set_setup(settings.setup);
  header.set_entries(std::ssize(values));
  header.set_preconditioning_entries(std::ssize(second));
  v1::UpdateReport report =
      detail::send_update(*connection_, header, values, second, settings.path, settings.control);
  report.mutable_timing_ms()->set_total(detail::ms_since(start));
  return report;
}

v1::UpdateReport Session::update(const MatrixView& matrix, const UpdateSettings& settings) const {
  if (const std::string given = in_words(shape_of(matrix)); given != in_words(shape_)) {
    throw Error(ErrorCode::invalid_input,
                fmt::format("the update is {}, but the session was uploaded as {}", given, in_words(shape_)));
  }
  if (!pattern_key_.empty() && !has_pattern_of(matrix)) {
    throw Error(ErrorCode::invalid_input,
                "the update's indices differ from the upload's: it needs the same entries in the same order");
  }
  return update(matrix.values, settings);
}

bool Session::has_pattern_of(const MatrixView& matrix) const {
  return pattern_key_.starts_with(detail::pattern_key(matrix));
}

bool Session::has_preconditioning_pattern_of(const MatrixView& matrix) const {
  const std::string key = detail::pattern_key(matrix);
  return pattern_key_.size() == 2 * key.size() && pattern_key_.ends_with(key);
}

void Session::row_sums(MutableNumbers sums, const SolveSettings& settings) const {
  sums.require_host("row_sums");
  v1::RowSumsRequest request;
  request.set_session(id_);
  *request.mutable_options() = settings.options;
  const std::int64_t length = product_shape(settings.options).output;
  const auto own = OwnedNumbers::zeros(scalar_type(), length);
  connection_->rpc.row_sums(request, own.view.bytes(), settings.control);
  convert(own.view, sums, length, "A times ones");
}

v1::SessionInfo Session::describe() const {
  v1::DescribeRequest request;
  request.set_session(id_);
  return connection_->rpc.describe(request);
}

v1::MetricsReply Session::metrics() const {
  return connection_->rpc.metrics(id_);
}

void Session::drop() const {
  connection_->rpc.drop(id_);
}

}  // namespace warmsolve
