// The solves a second that several callers get together.

#include <deque>
#include <future>

#include "bench/client_bench/works.hpp"

namespace warmsolve::bench {
namespace {

constexpr std::size_t kCallers = 16;
constexpr int kRounds = 3;

/// A handle, and one column in the shared memory of the client that opened it.
struct Caller {
  Session session;
  Vector<double> b;
  Vector<double> x;
  double widths = 0;  ///< Summed over `solves`.
  double solves = 0;

  void count(const v1::SolveReport& report) {
    widths += report.block_width();
    ++solves;
  }
};

enum class Connections { one_each, shared };

/// Each has a right-hand side of its own. Caller k takes session k, or the only one.
std::vector<Caller> make_callers(const Run& run, const std::deque<ScopedSession>& sessions, std::size_t count,
                                 Connections connections) {
  const std::size_t rows = run.problem.rows();
  const std::vector<double> block = run.problem.right_hand_sides(count);
  std::vector<Caller> callers;
  for (std::size_t k = 0; k < count; ++k) {
    const Client client =
        connections == Connections::shared ? run.client : Client({.address = run.client.address()});
    callers.push_back(
        {client.open(sessions[k % sessions.size()].id()), client.allocate(rows), client.allocate(rows)});
    std::copy_n(&block[k * rows], rows, callers.back().b.begin());
  }
  return callers;
}

void solve_on_threads(std::vector<Caller>& callers, int repeat) {
  std::vector<std::future<void>> threads;
  threads.reserve(callers.size());
  for (Caller& caller : callers) {
    threads.push_back(std::async(std::launch::async, [&caller, repeat] {
      for (int i = 0; i < repeat; ++i) caller.count(converged(caller.session.solve(caller.b, caller.x)));
    }));
  }
  for (std::future<void>& thread : threads) thread.get();
}

/// One thread starts each column's next solve as soon as it has the last one's result.
void solve_asynchronously(std::vector<Caller>& callers, int repeat) {
  std::vector<std::future<v1::SolveReport>> running(callers.size());
  try {
    for (int i = 0; i <= repeat; ++i) {
      for (std::size_t k = 0; k < callers.size(); ++k) {
        if (i > 0) callers[k].count(converged(running[k].get()));
        if (i < repeat) running[k] = callers[k].session.solve_async(callers[k].b, callers[k].x);
      }
    }
  } catch (...) {
    // The vectors must outlast the solves.
    for (const auto& solve : running) {
      if (solve.valid()) solve.wait();
    }
    throw;
  }
}

/// The first round is a warm-up. The figures' names begin with `name`.
Figures time_rounds(const Run& run, const std::string& name, std::vector<Caller> callers,
                    void (*solve)(std::vector<Caller>&, int)) {
  solve(callers, run.repeat);
  std::vector<double> times(kRounds);
  for (double& ms : times) ms = elapsed_ms([&] { solve(callers, run.repeat); });
  double residual = 0;
  double width = 0;
  for (const Caller& caller : callers) {
    residual = std::max(residual, run.problem.check(caller.b, caller.x));
    width += caller.widths / caller.solves / std::ssize(callers);
  }
  return {{name + "_per_second", 1e3 * run.repeat * std::ssize(callers) / median(times)},
          {name + "_block_width", width},
          {name + "_residual", residual}};
}

Figures time_crowd(const Run& run, std::size_t session_count) {
  std::deque<ScopedSession> sessions;
  while (sessions.size() < session_count) sessions.emplace_back(run.client, run.problem.view());
  const auto callers = [&](std::size_t count, Connections connections) {
    return make_callers(run, sessions, count, connections);
  };
  Figures figures = time_rounds(run, "one", callers(1, Connections::shared), solve_on_threads);
  figures.merge(time_rounds(run, "clients", callers(kCallers, Connections::one_each), solve_on_threads));
  figures.merge(time_rounds(run, "async", callers(kCallers, Connections::shared), solve_asynchronously));

  std::vector<double> x(run.problem.rows());
  const v1::SolveReport report = converged(sessions.front().solve(run.problem.rhs, x));
  figures.insert({{"method", report.method()}, {"preconditioner", report.preconditioner()}});
  return figures;
}

}  // namespace

Figures clients_on_one_session(const Run& run) {
  return time_crowd(run, 1);
}

Figures sessions_side_by_side(const Run& run) {
  return time_crowd(run, kCallers);
}

}  // namespace warmsolve::bench
