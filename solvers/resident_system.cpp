#include "solvers/resident_system.hpp"

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "solvers/krylov/column_solver.hpp"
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
    finish_setup(setup);
  }

  ~ResidentSystem() override { queue_.enter(); }

  [[nodiscard]] SystemInfo info() const override {
    const std::lock_guard lock(info_mutex_);
    return info_;
  }

  void prepare(const SolveOptions& options) override {
    queue_.enter();
    ready_plan(choose_plan(*matrix_, options), options);
  }

  SolveReport solve(const Block& block, const SolveOptions& options, std::stop_token stop) override {
    queue_.enter();
    const PlanNames names = choose_plan(*matrix_, options);
    check_length(block.b.size(), block.columns, "the right-hand side");
    check_length(block.x.size(), block.columns, "the solution");
    if (!block.guess.empty()) check_length(block.guess.size(), block.columns, "the guess");
    Plan& plan = ready_plan(names, options);

    SolveReport report{names.method, names.preconditioner};
    report.ordering = plan.ready->info.ordering;
    report.shift = plan.ready->info.shift;
    report.notes = plan.ready->info.notes;
    for (Count column = 0; column < block.columns; ++column) {
      const std::size_t start = column * column_bytes();
      copy_column(report.to_device, vectors_->b.data(), &block.b[start]);
      if (!block.guess.empty()) copy_column(report.to_device, vectors_->x.data(), &block.guess[start]);

      const Stopwatch solving;
      queue_.start_clock();
      report.columns.push_back(
          solve_column({queue_, *matrix_, nullspace_.get(), plan, options, stop, *vectors_,
                        !block.guess.empty(), block.first_column + column, report.from_device}));
      report.solve_ms += solving.ms();
      add_time(report.solve_device_ms, queue_.stop_clock());

      if (report.columns.back().reason == StopReason::cancelled) return report;
      copy_column(report.from_device, &block.x[start], vectors_->x.data());
    }
    report.upload_ms = std::exchange(unreported_upload_ms_, 0);
    report.setup_ms = std::exchange(unreported_setup_ms_, 0);
    report.warm = report.setup_ms == 0;
    return report;
  }

  void row_sums(std::span<std::byte> sums) override {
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

  std::unique_ptr<Nullspace> find_nullspace(NullspaceChoice choice) {
    if (choice == NullspaceChoice::none) return nullptr;
    if (choice == NullspaceChoice::automatic) {
      if (!hints_->nullspace.empty()) return span_nullspace(queue_, matrix_->csr, hints_->nullspace);
      return find_constant_nullspace(queue_, matrix_->csr, matrix_->analysis, (kSingle ? 4 : 16) * kEpsilon);
    }
    auto constants = find_constant_nullspace(queue_, matrix_->csr, matrix_->analysis, kClaimedZero);
    if (constants) return constants;
    throw Error(Fault::unsuitable,
                "nullspace is 'constant', but no connected part of the matrix has rows that sum to zero");
  }

  /// Plans are bound to the null space, so another one ends them.
  void ready_nullspace(NullspaceChoice choice) {
    if (nullspace_choice_ == choice) return;
    const Stopwatch setup;
    auto nullspace = find_nullspace(choice);
    if (nullspace || nullspace_) plans_.clear();
    nullspace_ = std::move(nullspace);
    nullspace_choice_ = choice;
    finish_setup(setup);
  }

  /// A set-up that throws leaves the plan that was there before.
  Plan& ready_plan(const PlanNames& names, const SolveOptions& options) {
    ready_nullspace(options.nullspace);
    if (const auto found = plans_.find(names);
        found != plans_.end() && found->second->serves(*matrix_, options))
      return *found->second;
    const Stopwatch setup;
    const std::string settings = preconditioner_settings(names, *matrix_, options);
    std::shared_ptr<ReadyPreconditioner> shared;
    for (const auto& [other_names, other] : plans_) {
      if (other->ready->settings == settings) shared = other->ready;
    }
    auto plan = std::make_unique<Plan>(
        names, SetupRequest{queue_, *matrix_, *hints_, options, nullspace_.get()}, shared);
    if (!vectors_) vectors_ = std::make_unique<ColumnVectors>(queue_, matrix_->rows());
    if (plan->judges_preconditioned && vectors_->spare.empty())
      vectors_->spare = Buffer<Work>(queue_, matrix_->rows());
    Plan& ready = *(plans_[names] = std::move(plan));
    finish_setup(setup);
    return ready;
  }

  void finish_setup(const Stopwatch& setup) {
    queue_.wait();
    unreported_setup_ms_ += setup.ms();
    SystemInfo info{matrix_->analysis.info, {}, queue_.bytes(), queue_.peak_bytes()};
    std::set<const ReadyPreconditioner*> listed;
    for (const auto& [names, plan] : plans_) {
      if (listed.insert(plan->ready.get()).second) info.preconditioners.push_back(plan->ready->info);
    }
    const std::lock_guard lock(info_mutex_);
    info_ = std::move(info);
  }

  Queue queue_;
  std::unique_ptr<Hints> hints_;
  std::unique_ptr<Operator> matrix_;
  std::optional<NullspaceChoice> nullspace_choice_;
  std::unique_ptr<Nullspace> nullspace_;
  std::unique_ptr<ColumnVectors> vectors_;
  std::map<PlanNames, std::unique_ptr<Plan>> plans_;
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
