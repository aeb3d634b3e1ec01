#include "solvers/resident_system.hpp"

#include <mutex>
#include <utility>

#include "solvers/krylov/solver.hpp"
#include "solvers/matrix/assembly.hpp"
#include "solvers/stopwatch.hpp"
#include "solvers/text.hpp"

namespace warmsolve::solvers::WS_TYPE {
namespace {

Buffer<Work> sum_rows(Queue& queue, const Csr& matrix) {
  return tabulate<Work>(queue, matrix.rows, [a = matrix.view()] WS_KERNEL(Index i) {
    Scalar row_sum = 0;
    for (Index e = a.begin(i); e < a.end(i); ++e) row_sum += a.values[e];
    return row_sum;
  });
}

class ResidentSystem final : public System {
 public:
  ResidentSystem(Hardware& hardware, const SystemInput& input) : queue_(hardware) {
    const Stopwatch upload;
    RawMatrix raw = upload_matrix(queue_, input);
    hints_ = std::make_unique<Hints>(queue_, input);
    queue_.wait();
    unreported_upload_ms_ = upload.ms();

    const Stopwatch setup;
    matrix_ = std::make_unique<Operator>(queue_, assemble(queue_, std::move(raw)), input.shape.scalar_type);
    solver_ = std::make_unique<Solver>(queue_, *matrix_, *hints_, input.host_budget,
                                       [this](double ms) { unreported_setup_ms_ += ms; });
    queue_.wait();
    unreported_setup_ms_ = setup.ms();
    publish_info();
  }

  ~ResidentSystem() override { queue_.enter(); }

  [[nodiscard]] SystemInfo info() const override {
    const std::lock_guard lock(info_mutex_);
    return info_;
  }

  void prepare(const SolveOptions& options) override {
    queue_.enter();
    solver_->prepare(options);
    publish_info();
  }

  std::vector<Reply> solve_together(std::span<const Request> requests, const SolveOptions& options) override {
    queue_.enter();
    check_names(*matrix_, options);
    std::vector<Reply> replies(requests.size());
    std::vector<Column> columns;
    for (std::size_t k = 0; k < requests.size(); ++k) add_columns(requests[k], replies[k], columns);
    solver_->solve(columns, options);
    queue_.wait();
    for (Reply& reply : replies) conclude(reply);
    publish_info();
    return replies;
  }

  UpdateReport update(const Update& /*update*/) override {
    throw Error(Fault::unsuitable, "new values are not supported yet");
  }

  void row_sums(std::span<std::byte> sums, Orientation /*orientation*/) override {
    queue_.enter();
    check_length(sums.size(), 1, "the vector of row sums");
    queue_.copy(sums.data(), sum_rows(queue_, matrix_->csr).data(), sums.size());
    queue_.wait();
  }

 private:
  [[nodiscard]] std::size_t column_bytes() const { return matrix_->rows() * sizeof(Work); }

  void check_length(std::size_t bytes, Count columns, const char* name) const {
    if (columns >= 1 && bytes % column_bytes() == 0 && static_cast<Count>(bytes / column_bytes()) == columns)
      return;
    throw Error(Fault::invalid_input, text(name, " has ", bytes / sizeof(Work), " values where the matrix's ",
                                           matrix_->rows(), " rows in ", columns, " column(s) are expected"));
  }

  void copy_column(const Block& block, Copies& copies, void* to, const void* from) {
    if (block.on_device) return queue_.copy(to, from, column_bytes());
    const Stopwatch copying;
    queue_.start_clock();
    queue_.copy(to, from, column_bytes());
    queue_.wait();
    copies.wall_ms += copying.ms();
    add_time(copies.device_ms, queue_.stop_clock());
    copies.count += 1;
    copies.bytes += static_cast<Count>(column_bytes());
  }

  void add_columns(const Request& request, Reply& reply, std::vector<Column>& columns) {
    const Block& block = request.block;
    try {
      check_length(block.b.size(), block.columns, "the right-hand side");
      check_length(block.x.size(), block.columns, "the solution");
      if (!block.guess.empty()) check_length(block.guess.size(), block.columns, "the guess");
    } catch (const Error&) {
      reply.error = std::current_exception();
      return;
    }
    SolveReport& report = reply.report;
    report.columns.assign(block.columns, {StopReason::rtol});
    for (Count k = 0; k < block.columns; ++k) {
      const std::size_t offset = k * column_bytes();
      const auto load = [&, offset](Work* b) { copy_column(block, report.to_device, b, &block.b[offset]); };
      const auto guess = [&, offset](const Work* /*b*/, Work* x) {
        if (!block.guess.empty()) copy_column(block, report.to_device, x, &block.guess[offset]);
        return !block.guess.empty();
      };
      const auto store = [&, offset](const Work* /*b*/, Work* x) {
        copy_column(block, report.from_device, &block.x[offset], x);
      };
      columns.push_back({reply, k, block.first_column + k, request.stop, load, guess, store});
    }
  }

  /// The first whole reply is charged the set-up.
  void conclude(Reply& reply) {
    SolveReport& report = reply.report;
    const auto cancelled = std::ranges::find(report.columns, StopReason::cancelled, &ColumnReport::reason);
    if (cancelled != report.columns.end())
      return report.columns.resize(cancelled - report.columns.begin() + 1);
    if (reply.error) return;
    report.upload_ms = std::exchange(unreported_upload_ms_, 0);
    report.setup_ms = std::exchange(unreported_setup_ms_, 0);
    report.warm = report.setup_ms == 0;
  }

  void publish_info() {
    if (published_ == std::pair(queue_.bytes(), solver_->plans().changes())) return;
    published_ = {queue_.bytes(), solver_->plans().changes()};
    SystemInfo info{matrix_->analysis.info, solver_->plans().resident(), queue_.bytes(), queue_.peak_bytes()};
    const std::lock_guard lock(info_mutex_);
    info_ = std::move(info);
  }

  Queue queue_;
  std::unique_ptr<Hints> hints_;
  std::unique_ptr<Operator> matrix_;
  std::unique_ptr<Solver> solver_;
  std::pair<Count, Count> published_;  ///< The bytes, and the changes to the plans, that info_ knows of.
  double unreported_upload_ms_ = 0;
  double unreported_setup_ms_ = 0;

  mutable std::mutex info_mutex_;  ///< Guards info_.
  SystemInfo info_;
};

}  // namespace

std::unique_ptr<System> make_system(Hardware& hardware, const SystemInput& input) {
  return std::make_unique<ResidentSystem>(hardware, input);
}

}  // namespace warmsolve::solvers::WS_TYPE
