#include "solvers/resident_system.hpp"

#include <array>
#include <map>
#include <mutex>
#include <utility>

#include "solvers/guess/guesses.hpp"
#include "solvers/krylov/oriented_solver.hpp"
#include "solvers/matrix/assembly.hpp"
#include "solvers/stopwatch.hpp"
#include "solvers/text.hpp"
#include "solvers/with_room.hpp"

namespace warmsolve::solvers::WS_TYPE {
namespace {

Buffer<Work> sum_rows(Queue& queue, const Csr& matrix) {
  return tabulate<Work>(queue, matrix.rows, [a = matrix.view()] WS_KERNEL(Index i) {
    Scalar row_sum = 0;
    for (Index e = a.begin(i); e < a.end(i); ++e) row_sum += a.values[e];
    return row_sum;
  });
}

void conjugate(Queue& queue, Work* x, Count n) {
  for_each(queue, n, [=] WS_KERNEL(Index i) { x[i] = conj(x[i]); });
}

RawMatrix upload_second(Queue& queue, const MatrixInput& input, const MatrixShape& first) {
  const MatrixShape& shape = input.shape;
  if (shape.rows != first.rows || shape.columns != first.columns) {
    throw Error(Fault::invalid_input, text("the preconditioning matrix is ", shape.rows, " x ", shape.columns,
                                           ", but the system's is ", first.rows, " x ", first.columns));
  }
  if (shape.scalar_type != first.scalar_type)
    throw Error(Fault::invalid_input, "the preconditioning matrix must have the scalar type of the system's");
  return about_second_matrix([&] { return upload_matrix(queue, input); });
}

class ResidentSystem final : public System {
 public:
  ResidentSystem(Hardware& hardware, const SystemInput& input) : queue_(hardware) {
    const Stopwatch upload;
    RawMatrix raw =
        upload_matrix(queue_, {input.shape, input.row_indices, input.column_indices, input.values});
    std::optional<RawMatrix> second;
    if (input.preconditioning) second = upload_second(queue_, *input.preconditioning, input.shape);
    const Hints hints(queue_, input);
    queue_.wait();
    unreported_upload_ms_ = upload.ms();

    const Stopwatch setup;
    assembly_ = plan_assembly(queue_, raw);
    Values values{std::move(raw.values)};
    if (second) {
      second_assembly_ = about_second_matrix([&] { return plan_assembly(queue_, *second); });
      values.second = std::move(second->values);
    }
    solver_ = std::make_unique<OrientedSolver>(queue_, assemble_matrices(std::move(values), {}), hints,
                                               input.host_budget,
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

  bool shrink() override {
    const std::lock_guard lock(use_mutex_);
    if (in_use_) return false;
    queue_.enter();
    if (!solver_->narrow()) return false;
    queue_.wait();
    publish_info();
    return true;
  }

  void prepare(const SolveOptions& options) override {
    const Use use(*this);
    solver_->side(options).solver.prepare(options);
    publish_info();
  }

  std::vector<Reply> solve_together(std::span<const Request> requests, const SolveOptions& options) override {
    const Use use(*this);
    const OrientedSolver::Side side = solver_->side(options);
    Guesses& guesses =
        guesses_
            .try_emplace(kComplex || options.orientation == Orientation::plain ? options.orientation
                                                                               : Orientation::adjoint,
                         queue_)
            .first->second;
    if (std::ranges::any_of(requests, [](const Request& request) { return request.block.first_column == 0; }))
      guesses.begin_solve();
    std::vector<Reply> replies(requests.size());
    std::vector<Column> columns;
    for (std::size_t k = 0; k < requests.size(); ++k)
      add_columns(requests[k], {side.solver.plans().matrix(), side.conjugated, guesses, options.guess},
                  replies[k], columns);
    side.solver.solve(columns, options);
    queue_.wait();
    for (Reply& reply : replies) conclude(reply);
    publish_info();
    return replies;
  }

  UpdateReport update(const Update& update) override {
    const Use use(*this);
    UpdateReport report;
    const Stopwatch whole;
    // Nothing changes until the new matrices stand beside the old, and nothing fails after that.
    const auto make_room = [&] { return solver_->narrow() || (update.make_room && update.make_room()); };
    Matrices matrices = with_room(make_room, [&] {
      const Stopwatch upload;
      Values values = upload_update(update);
      report.upload_ms += upload.ms();
      return assemble_matrices(std::move(values), solver_->matrices());
    });
    Renewals renewals = solver_->update(std::move(matrices), update);
    for (auto& [orientation, guesses] : guesses_) {
      if (!update.values.empty()) guesses.matrix_changed();
    }
    queue_.wait();
    constexpr std::array kNames{"kept", "refreshed", "rebuilt"};
    if (renewals.dearest) report.setup = kNames.at(static_cast<int>(*renewals.dearest));
    report.notes = std::move(renewals.notes);
    report.setup_ms = whole.ms() - report.upload_ms;
    published_ = {};
    publish_info();
    return report;
  }

  void row_sums(std::span<std::byte> sums, Orientation orientation) override {
    const Use use(*this);
    const Csr& a = matrix().csr;
    const bool plain = orientation == Orientation::plain;
    check_length(sums.size(), plain ? a.rows : a.columns, 1, "the vector of row sums");
    const Buffer<Work> found = plain ? sum_rows(queue_, a) : sum_rows(queue_, adjoint(queue_, a));
    if (orientation == Orientation::transposed) conjugate(queue_, found.data(), found.size());
    queue_.copy(sums.data(), found.data(), sums.size());
    queue_.wait();
  }

 private:
  /// Readies the calling thread, and keeps shrink() out. No lock is held, since making room may call that.
  class Use {
   public:
    explicit Use(ResidentSystem& system) : system_(system) {
      mark(true);
      system.queue_.enter();
    }
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use() { mark(false); }

   private:
    void mark(bool in_use) {
      const std::lock_guard lock(system_.use_mutex_);
      system_.in_use_ = in_use;
    }

    ResidentSystem& system_;
  };

  /// In the order of the upload. An absent matrix stays as it is.
  struct Values {
    std::optional<Buffer<Scalar>> system;
    std::optional<Buffer<Scalar>> second;
  };

  /// What a solve's columns have in common.
  struct Setting {
    const Operator& matrix;
    bool conjugated;
    Guesses& guesses;
    Guess guess;
  };

  [[nodiscard]] const Operator& matrix() const { return *solver_->matrices().system; }
  [[nodiscard]] std::size_t column_bytes() const { return matrix().rows() * sizeof(Work); }

  Values upload_update(const Update& update) {
    if (!update.preconditioning_values.empty() && !second_assembly_)
      throw Error(Fault::invalid_input,
                  "there are values for a preconditioning matrix, but none was uploaded");
    Values values;
    if (!update.values.empty()) values.system = upload_values(queue_, update.values, assembly_);
    queue_.wait();
    if (update.preconditioning_values.empty()) return values;
    values.second = about_second_matrix(
        [&] { return upload_values(queue_, update.preconditioning_values, *second_assembly_); });
    queue_.wait();
    return values;
  }

  Matrices assemble_matrices(Values values, const Matrices& before) {
    std::optional<Csr> system;
    std::optional<Csr> second;
    if (values.system) system = assemble(queue_, assembly_, std::move(*values.system));
    if (values.second)
      second =
          about_second_matrix([&] { return assemble(queue_, *second_assembly_, std::move(*values.second)); });
    return make_matrices(queue_, assembly_.shape.scalar_type, std::move(system), std::move(second), before);
  }

  static void check_length(std::size_t bytes, Count rows, Count columns, const char* name) {
    const std::size_t each = rows * sizeof(Work);
    if (columns >= 1 && bytes % each == 0 && static_cast<Count>(bytes / each) == columns) return;
    throw Error(Fault::invalid_input, text(name, " has ", bytes / sizeof(Work), " values where the matrix's ",
                                           rows, " rows in ", columns, " column(s) are expected"));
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

  void add_columns(const Request& request, const Setting& setting, Reply& reply,
                   std::vector<Column>& columns) {
    const Block& block = request.block;
    const Index n = matrix().rows();
    try {
      check_length(block.b.size(), n, block.columns, "the right-hand side");
      check_length(block.x.size(), n, block.columns, "the solution");
      if (!block.guess.empty()) check_length(block.guess.size(), n, block.columns, "the guess");
    } catch (const Error&) {
      reply.error = std::current_exception();
      return;
    }
    SolveReport& report = reply.report;
    report.columns.assign(block.columns, {StopReason::rtol});
    for (Count k = 0; k < block.columns; ++k) {
      const std::size_t offset = k * column_bytes();
      const Count number = block.first_column + k;
      const auto bring = [&, n, offset, conjugated = setting.conjugated](Bytes from, Work* to) {
        copy_column(block, report.to_device, to, &from[offset]);
        if (conjugated) conjugate(queue_, to, n);
      };
      const auto load = [&block, bring](Work* b) { bring(block.b, b); };
      const auto guess = [&block, bring, setting, number](const Work* b, Work* x) {
        if (block.guess.empty()) return setting.guesses.make(setting.guess, setting.matrix, number, b, x);
        bring(block.guess, x);
        return true;
      };
      const auto store = [&, n, offset, setting, number](const Work* /*b*/, Work* x) {
        setting.guesses.remember(setting.guess, setting.matrix, number, x);
        if (setting.conjugated) conjugate(queue_, x, n);
        // A client that has given up may have put x to another use by now.
        if (request.stop.stop_requested()) {
          report.columns[offset / column_bytes()] = {};
          return;
        }
        copy_column(block, report.from_device, &block.x[offset], x);
      };
      columns.push_back({reply, k, number, request.stop, load, guess, store});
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
    if (published_ == std::pair(queue_.bytes(), solver_->changes())) return;
    published_ = {queue_.bytes(), solver_->changes()};
    SystemInfo info{matrix().analysis.info, solver_->resident(), queue_.bytes(), queue_.peak_bytes()};
    const std::lock_guard lock(info_mutex_);
    info_ = std::move(info);
  }

  Queue queue_;
  Assembly assembly_;
  std::optional<Assembly> second_assembly_;
  std::unique_ptr<OrientedSolver> solver_;
  std::map<Orientation, Guesses> guesses_;
  std::pair<Count, Count> published_;  ///< The bytes, and the changes to the plans, that info_ knows of.
  double unreported_upload_ms_ = 0;
  double unreported_setup_ms_ = 0;

  std::mutex use_mutex_;  ///< Guards in_use_, and is held throughout shrink().
  bool in_use_ = false;

  mutable std::mutex info_mutex_;  ///< Guards info_.
  SystemInfo info_;
};

}  // namespace

std::unique_ptr<System> make_system(Hardware& hardware, const SystemInput& input) {
  return std::make_unique<ResidentSystem>(hardware, input);
}

}  // namespace warmsolve::solvers::WS_TYPE
