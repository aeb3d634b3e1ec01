#include "solvers/resident_system.hpp"

#include <mutex>
#include <optional>

#include <utility>

#include "solvers/krylov/attempts.hpp"
#include "solvers/krylov/plan_store.hpp"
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

void add_time(std::optional<double>& total, std::optional<double> part) {
  if (part) total = total.value_or(0) + *part;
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
    plans_ = std::make_unique<PlanStore>(queue_, *matrix_, *hints_, input.host_budget);
    finish_setup(setup);
  }

  ~ResidentSystem() override { queue_.enter(); }

  [[nodiscard]] SystemInfo info() const override {
    const std::lock_guard lock(info_mutex_);
    return info_;
  }

  void prepare(const SolveOptions& options) override {
    queue_.enter();
    first_plan(options);
  }

  std::vector<Reply> solve_together(std::span<const Request> requests, const SolveOptions& options) override {
    std::vector<Reply> replies(requests.size());
    for (std::size_t k = 0; k < requests.size(); ++k) {
      try {
        replies[k].report = solve_one(requests[k].block, options, requests[k].stop);
      } catch (const Error& error) {
        if (error.fault() != Fault::invalid_input) throw;
        replies[k].error = std::current_exception();
      }
    }
    return replies;
  }

  UpdateReport update(const Update& /*update*/) override {
    throw Error(Fault::unsuitable, "new values are not supported yet");
  }

  SolveReport solve_one(const Block& block, const SolveOptions& options, const std::stop_token& stop) {
    queue_.enter();
    check_names(*matrix_, options);
    check_length(block.b.size(), block.columns, "the right-hand side");
    check_length(block.x.size(), block.columns, "the solution");
    if (!block.guess.empty()) check_length(block.guess.size(), block.columns, "the guess");

    SolveReport report;
    for (Count column = 0; column < block.columns; ++column) {
      report.columns.push_back(search_column({block, column, options, stop, report}));
      if (report.columns.back().reason == StopReason::cancelled) return report;
      copy_column(report.from_device, &block.x[column * column_bytes()], vectors_->x.data());
    }
    report.upload_ms = std::exchange(unreported_upload_ms_, 0);
    report.setup_ms = std::exchange(unreported_setup_ms_, 0);
    report.warm = report.setup_ms == 0;
    return report;
  }

  void row_sums(std::span<std::byte> sums, Orientation /*orientation*/) override {
    queue_.enter();
    check_length(sums.size(), 1, "the vector of row sums");
    queue_.copy(sums.data(), sum_rows(queue_, matrix_->csr).data(), sums.size());
    queue_.wait();
  }

 private:
  struct ColumnRequest {
    const Block& block;
    Count column;
    const SolveOptions& options;
    const std::stop_token& stop;
    SolveReport& report;
  };

  [[nodiscard]] std::size_t column_bytes() const { return matrix_->rows() * sizeof(Work); }

  void check_length(std::size_t bytes, Count columns, const char* name) const {
    if (columns >= 1 && bytes % column_bytes() == 0 && static_cast<Count>(bytes / column_bytes()) == columns)
      return;
    throw Error(Fault::invalid_input, text(name, " has ", bytes / sizeof(Work), " values where the matrix's ",
                                           matrix_->rows(), " rows in ", columns, " column(s) are expected"));
  }

  void copy_column(Copies& copies, void* to, const void* from) {
    const Stopwatch copying;
    queue_.start_clock();
    queue_.copy(to, from, column_bytes());
    queue_.wait();
    copies.wall_ms += copying.ms();
    add_time(copies.device_ms, queue_.stop_clock());
    copies.count += 1;
    copies.bytes += static_cast<Count>(column_bytes());
  }

  /// Charges the time of `work` to the set-up, if it changed the plans.
  template <class SetUp>
  Plan* timed_setup(SetUp work) {
    const Stopwatch setup;
    const Count before = plans_->changes();
    Plan* plan = work();
    if (plan != nullptr && !vectors_) vectors_ = std::make_unique<ColumnVectors>(queue_, matrix_->rows());
    if (plan != nullptr && plan->judges_preconditioned && vectors_->spare.empty())
      vectors_->spare = Buffer<Work>(queue_, matrix_->rows());
    if (plans_->changes() != before) finish_setup(setup);
    return plan;
  }

  std::pair<Chooser*, Plan*> first_plan(const SolveOptions& options) {
    Chooser* search = nullptr;
    Plan* plan = timed_setup([&] {
      search = &plans_->begin_search(options);
      return plans_->next_plan(*search, options);
    });
    if (plan != nullptr) return {search, plan};
    search->take_notes();
    throw search->refusal();
  }

  Attempt attempt(const ColumnRequest& request, Plan& plan, Trial* trial) {
    const auto& [block, column, options, stop, report] = request;
    if (!block.guess.empty())
      copy_column(report.to_device, vectors_->x.data(), &block.guess[column * column_bytes()]);
    const Stopwatch solving;
    queue_.start_clock();
    Attempt result =
        solve_column({queue_, *matrix_, plans_->nullspace(), plan, options, stop, *vectors_,
                      !block.guess.empty(), block.first_column + column, report.from_device, trial});
    report.solve_ms += solving.ms();
    add_time(report.solve_device_ms, queue_.stop_clock());
    return result;
  }

  /// Tries routes, each from the guess, until one gives a final result. Leaves the best x in the vectors.
  ColumnReport search_column(const ColumnRequest& request) {
    Chooser* search = nullptr;
    Plan* plan = nullptr;
    std::tie(search, plan) = first_plan(request.options);
    copy_column(request.report.to_device, vectors_->b.data(),
                &request.block.b[request.column * column_bytes()]);
    Attempts attempts(queue_, request.report);
    while (plan != nullptr) {
      std::optional<Trial> trial = search->trial();
      Attempt result = attempt(request, *plan, trial ? &*trial : nullptr);
      if (result.reason == StopReason::cancelled) {
        search->take_notes();
        return result;
      }
      const bool too_slow = trial && trial->gave_up() && result.reason == StopReason::max_iterations;
      if (too_slow) {
        search->was_too_slow(*trial, result.iterations);
      } else if (result.is_final) {
        const bool informative = converged(result.reason) || result.reason == StopReason::max_iterations;
        search->ended(informative ? result.iterations : 0, result.digits, converged(result.reason));
      } else {
        search->failed(result.message);
      }
      const bool is_last = !too_slow && (result.is_final || !search->has_another_route());
      if (!too_slow) attempts.weigh_verdict(result, *plan, search->reason(plan->route));
      attempts.weigh_x(result, vectors_->x, is_last);
      if (is_last) break;
      plan = timed_setup([&] {
        // A slow plan stays until the next is ready, since the search may yet return to it.
        if (!too_slow) plans_->discard(Route(plan->route));
        return request.stop.stop_requested() ? nullptr : plans_->next_plan(*search, request.options);
      });
    }
    const std::vector<std::string> notes = search->take_notes();
    if (plan == nullptr && request.stop.stop_requested()) return {};
    std::optional<ColumnReport> result = attempts.conclude(vectors_->x, notes);
    if (!result) throw search->refusal();
    return std::move(*result);
  }

  void finish_setup(const Stopwatch& setup) {
    queue_.wait();
    unreported_setup_ms_ += setup.ms();
    SystemInfo info{matrix_->analysis.info, plans_->resident(), queue_.bytes(), queue_.peak_bytes()};
    const std::lock_guard lock(info_mutex_);
    info_ = std::move(info);
  }

  Queue queue_;
  std::unique_ptr<Hints> hints_;
  std::unique_ptr<Operator> matrix_;
  std::unique_ptr<ColumnVectors> vectors_;
  std::unique_ptr<PlanStore> plans_;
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
