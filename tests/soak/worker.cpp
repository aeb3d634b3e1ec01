// One client's process. It checks each answer against its own copy of the matrix.

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <limits>
#include <thread>

#include "client/client.hpp"
#include "tests/soak/problem.hpp"
#include "tests/soak/soak.hpp"

namespace warmsolve::soak {
namespace {

/// The default tolerance, and the rounding of another order of summation.
constexpr double kTolerance = 1.001e-8;
constexpr std::size_t kHeldSessions = 4;

struct Solver {
  const char* method;
  const char* pc;
};
/// The first four need symmetry, and the last two serve dense matrices too.
constexpr std::array<Solver, 10> kSolvers{{{"cg", "amg"},
                                           {"cg", "jacobi"},
                                           {"cg", "icc"},
                                           {"minres", "none"},
                                           {"gmres", "ilu"},
                                           {"fgmres", "amg"},
                                           {"bicgstab", "sor"},
                                           {"bicgstab", "jacobi"},
                                           {"direct", "auto"},
                                           {"auto", "auto"}}};

/// An automatic session has a source, so it must outlast eviction and the daemon itself.
enum class Kind { temporary, named, automatic, shared };

struct Held {
  Session session;
  Kind kind;
  Pattern pattern;
  /// The seeds of the values that it may have: others update a shared one, and an update that was given up
  /// may yet take effect.
  std::vector<std::uint64_t> seeds;
};

class Worker {
 public:
  Worker(const std::string& folder, int slot, std::uint64_t seed)
      : folder_(folder), board_(board_in(folder)), slot_(slot), random_(seed) {}

  void run() {
    // Only a success counts, so a client that never recovers never finishes.
    while (!attempt() || !board_.finish) std::this_thread::sleep_for(std::chrono::milliseconds(below(4)));
  }

 private:
  int below(std::size_t count) { return static_cast<int>(random_() % count); }
  void count(Tally tally) { ++board_.tallies.at(tally); }
  [[nodiscard]] int caller() const { return slot_ % 2 == 0 ? 0 : 1 + slot_ / 2 % (kCallers - 1); }
  v1::Path path() { return below(3) == 0 ? v1::PATH_STREAM : v1::PATH_AUTO; }

  /// Takes one step, and says whether it came to an end that a healthy daemon gives.
  bool attempt() {
    const int epoch = board_.epoch;
    if (epoch != served_epoch_)
      std::erase_if(held_, [](const Held& held) { return held.kind != Kind::automatic; });
    control_ = {};
    may_vanish_ = uses_last_ = false;
    try {
      step();
      served_epoch_ = epoch;
    } catch (const Error& error) {
      const ErrorCode code = error.code();
      if (code == ErrorCode::out_of_resources) {
        count(refusals);
      } else if (code == ErrorCode::deadline_exceeded && control_.deadline) {
        count(cancels);
      } else if (code == ErrorCode::not_found && may_vanish_) {
        if (uses_last_) held_.pop_back();
      } else if ((code == ErrorCode::unavailable || code == ErrorCode::not_found) &&
                 (served_epoch_ % 2 == 1 || served_epoch_ != board_.epoch)) {
        count(outages);
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
        return false;
      } else {
        const int kind = uses_last_ ? static_cast<int>(held_.back().kind) : -1;
        throw std::runtime_error(fmt::format("{} (session of kind {}): status {}: {}", doing_, kind,
                                             static_cast<int>(code), error.what()));
      }
    }
    return true;
  }

  void step() {
    doing_ = "connecting";
    if (!client_) client_.emplace(connection_of(caller(), folder_, board_));
    if (below(10) == 0)
      control_.deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(below(20'000));
    const int choice = below(100);
    if (choice < 2) return give_up_a_long_solve();
    if (held_.empty() || (choice < 30 && held_.size() < kHeldSessions)) return upload();

    std::swap(held_.at(below(held_.size())), held_.back());
    Held& held = held_.back();
    uses_last_ = true;
    may_vanish_ = held.kind == Kind::shared;
    if (choice < 75) return solve(held);
    if (choice < 82) return multiply(held);
    if (choice < 92 && held.kind != Kind::automatic) return update(held);
    drop();
  }

  [[nodiscard]] Pattern pattern_of(std::uint64_t seed) const {
    Random random(seed);
    const auto side = [&](int most) { return board_.scale * static_cast<int>(4 + random() % most); };
    const bool symmetric = random() % 2 == 0;
    if (random() % 6 == 0) return Pattern::full(side(150), symmetric);
    const int most = random() % 12 == 0 ? 250 : 70;
    const int width = side(most);
    return Pattern::grid(width, side(most), symmetric);
  }

  static SystemView view_of(const Pattern& pattern, const std::vector<double>& values) {
    const int rows = pattern.rows();
    return pattern.dense ? view_dense(rows, rows, values, v1::LAYOUT_DENSE_BY_ROWS)
                         : view_matrix(v1::LAYOUT_CSR, rows, rows, pattern.offsets, pattern.columns, values);
  }

  void upload() {
    doing_ = "an upload";
    const auto kind = static_cast<Kind>(below(4));
    const auto is_named = [](const Held& held) { return held.kind == Kind::named; };
    if (kind == Kind::named) std::erase_if(held_, is_named);  // It is about to be replaced.
    // Every caller uses the same shared name for another matrix, so one that strays gives a wrong answer.
    const std::uint64_t seed = kind == Kind::shared      ? 100 + caller()
                               : kind == Kind::automatic ? below(8)
                                                         : random_();
    Pattern pattern = pattern_of(seed);
    const std::vector<double> values = pattern.values(seed);
    const SystemView view = view_of(pattern, values);
    UploadSettings settings{
        .replace = true, .path = path(), .control = control_, .temporary = kind == Kind::temporary};
    if (kind == Kind::shared) settings.name = "shared";
    if (kind == Kind::named) {
      settings.name = fmt::format("of-{}", getpid());
      settings.control = {};  // An upload that was given up could yet replace a later one.
    }

    const auto source = [pattern, seed] {
      const auto kept =
          std::make_shared<std::pair<Pattern, std::vector<double>>>(pattern, pattern.values(seed));
      return SuppliedSystem{view_of(kept->first, kept->second), kept};
    };

    std::vector<std::uint64_t> seeds{seed};
    if (kind == Kind::shared) seeds.push_back(seed + 100);
    may_vanish_ = kind == Kind::shared;
    const bool joins = kind == Kind::shared && below(8) > 0;
    held_.push_back({joins                     ? client_->open("@shared")
                     : kind == Kind::automatic ? client_->find_or_upload(view, control_, source)
                                               : client_->upload(view, settings),
                     kind, std::move(pattern), seeds});
    count(uploads);
  }

  void check(const Held& held, std::span<const double> x, std::span<const double> b, double tolerance) const {
    double best = std::numeric_limits<double>::infinity();
    for (const std::uint64_t seed : held.seeds) {
      best = std::min(best, held.pattern.residual(held.pattern.values(seed), x, b));
    }
    if (best <= tolerance) return;
    throw std::runtime_error(fmt::format("wrong answer: {} on session {} left a relative residual of {}",
                                         doing_, held.session.id(), best));
  }

  void solve(const Held& held) {
    const std::size_t first = held.pattern.dense ? kSolvers.size() - 2 : held.pattern.symmetric ? 0 : 4;
    // Equal options, so that the requests for a shared session merge.
    const Solver solver =
        kSolvers.at(held.kind == Kind::shared ? first : first + below(kSolvers.size() - first));
    SolveSettings settings{.path = path(), .control = control_};
    set_option(settings.options, "method", solver.method);
    set_option(settings.options, "pc", solver.pc);
    set_option(settings.options, "rtol", "1e-8");
    if (below(8) == 0) set_option(settings.options, "guess", below(2) == 0 ? "previous" : "history");
    if (below(10) == 0) settings.monitor = [](const Residuals& /*residuals*/) {};
    const int columns = below(4) == 0 ? 1 + below(12) : 1;
    doing_ = fmt::format("a solve of {} x {} by {} and {}", held.pattern.rows(), columns, solver.method,
                         solver.pc);

    const std::vector<double> b = random_numbers(std::size_t{1} * held.pattern.rows() * columns, random_);
    std::vector<double> x(b.size());
    v1::SolveReport report;
    if (caller() == 0 && slot_ % 16 == 0 && below(3) == 0) {  // Few, since each needs a CUDA context.
      DeviceVector<> both = client_->allocate_on_device(b.size());
      both.copy_from(b);
      settings.path = v1::PATH_AUTO;
      report = held.session.solve(std::as_const(both), both, settings);
      both.copy_to(x);
    } else if (below(3) == 0) {
      Vector<> both = client_->allocate(b.size());
      std::ranges::copy(b, both.begin());
      report = held.session.solve(both, both, settings);
      std::ranges::copy(both, x.begin());
    } else {
      report = held.session.solve(b, x, settings);
    }
    if (!report.converged()) throw std::runtime_error(fmt::format("{}: {}", doing_, report.message()));
    check(held, x, b, kTolerance);
    count(solves);
  }

  void multiply(const Held& held) {
    doing_ = "a product";
    const std::vector<double> x = random_numbers(held.pattern.rows(), random_);
    std::vector<double> y(x.size());
    held.session.multiply(x, y, {.path = path(), .control = control_});
    check(held, x, y, 1e-12);
    count(products);
  }

  void update(Held& held) {
    doing_ = "an update";
    const bool shared = held.kind == Kind::shared;
    const std::uint64_t seed = shared ? held.seeds.at(below(2)) : random_();
    const bool was_certain = held.seeds.size() == 1;
    if (!shared) held.seeds.push_back(seed);
    try {
      const UpdateSettings settings{
          .setup = static_cast<v1::Setup>(below(4)), .path = path(), .control = control_};
      held.session.update(held.pattern.values(seed), settings);
    } catch (const Error& error) {
      if (!shared && error.code() == ErrorCode::out_of_resources) held.seeds.pop_back();  // All or nothing.
      throw;
    }
    if (was_certain) held.seeds = {seed};
    count(updates);
  }

  void drop() {
    doing_ = "a drop";
    const Held held = std::move(held_.back());
    held_.pop_back();  // Even a drop that fails gives the session up.
    uses_last_ = false;
    may_vanish_ = held.kind == Kind::automatic || held.kind == Kind::shared;
    if (!may_vanish_ || below(4) == 0) held.session.drop();
    count(drops);
  }

  void give_up_a_long_solve() {
    doing_ = "a long solve";
    const Pattern line = Pattern::grid(20'000 * board_.scale, 1, true);
    const std::vector<double> values = line.slow_values();
    may_vanish_ = true;
    const Session session = client_->find_or_upload(view_of(line, values));
    control_.deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(1 + below(50));
    SolveSettings settings{.path = path(), .control = control_};
    set_option(settings.options, "method", "cg");
    set_option(settings.options, "pc", "none");
    std::vector<double> x = random_numbers(line.rows(), random_);
    if (session.solve(x, x, settings).converged()) throw std::runtime_error("a long solve converged at once");
  }

  const std::string folder_;
  Board& board_;
  const int slot_;
  Random random_;
  std::optional<Client> client_;
  std::vector<Held> held_;  ///< The one in use is last.
  int served_epoch_ = board_.epoch;

  // Of the step under way.
  std::string doing_;
  Control control_;
  bool may_vanish_ = false;
  bool uses_last_ = false;
};

}  // namespace

std::string token_of(int caller, const Board& board) {
  return fmt::format("{:08x}{}", fmt::join(board.secret, ""), caller);
}

ConnectSettings connection_of(int caller, const std::string& folder, const Board& board) {
  if (caller == 0) return {.address = fmt::format("unix:{}/socket", folder)};
  return {.address = fmt::format("127.0.0.1:{}", board.port),
          .credentials = {.token = token_of(caller, board)}};
}

void work(const std::string& folder, int slot, std::uint64_t seed) {
  Worker(folder, slot, seed).run();
}

}  // namespace warmsolve::soak
