#include "solvers/krylov/plan.hpp"

#include <array>
#include <iomanip>
#include <string_view>

#include "solvers/text.hpp"

namespace warmsolve::solvers::WS_TYPE {
namespace {

struct MethodEntry {
  std::string_view name;
  decltype(&make_cg) make;
  bool hermitian = false;  ///< It needs a Hermitian matrix and a definite preconditioner.
  bool restarts = false;
};

constexpr std::array kMethods{
    MethodEntry{"cg", make_cg, true},
    MethodEntry{"minres", make_minres, true},
    MethodEntry{"gmres", make_gmres, false, true},
    MethodEntry{"fgmres", make_fgmres, false, true},
    MethodEntry{"bicgstab", make_bicgstab},
};

/// The options that a preconditioner's set-up reads.
enum Reads : unsigned { nothing = 0, blocks = 1, ordering = 2, relaxation = 4, degree = 8, hierarchy = 16 };

struct PreconditionerEntry {
  std::string_view name;
  decltype(&make_identity) make;
  unsigned reads = nothing;
};

constexpr std::array kPreconditioners{
    PreconditionerEntry{"none", make_identity},
    PreconditionerEntry{"jacobi", make_jacobi},
    PreconditionerEntry{"block-jacobi", make_block_jacobi, blocks},
    PreconditionerEntry{"chebyshev", make_chebyshev, degree},
    PreconditionerEntry{"sor", make_sor, ordering | relaxation},
    PreconditionerEntry{"icc", make_icc, ordering},
    PreconditionerEntry{"ilu", make_ilu, ordering},
    PreconditionerEntry{"amg", make_amg, blocks | hierarchy},
};

template <class Table>
const typename Table::value_type& look_up(const Table& table, const std::string& name, const char* kind) {
  std::string known = "auto";
  for (const auto& entry : table) {
    if (entry.name == name) return entry;
    known += text(", ", entry.name);
  }
  throw Error(Fault::invalid_input, text("unknown ", kind, " '", name, "': use one of ", known));
}

std::string automatic_preconditioner(const Operator& matrix, const SolveOptions& options) {
  const Analysis& analysis = matrix.analysis;
  if (analysis.info.zero_diagonals > analysis.empty_rows) return analysis.info.hermitian ? "none" : "ilu";
  // This much dominance bounds Jacobi's condition number by 19, and so its iterations by about 40.
  const bool dominant = analysis.dominance <= 0.9;
  // CG needs about as many iterations as rows at worst, and these many cost less than a set-up.
  const bool little_work = options.expected_solves <= 1000 / matrix.rows();
  if (dominant || little_work || analysis.is_indefinite()) return "jacobi";
  return "amg";
}

std::string automatic_method(const Analysis& analysis, const std::string& preconditioner,
                             const SolveOptions& options) {
  if (!analysis.info.hermitian || (preconditioner == "sor" && !options.sor.symmetric)) return "gmres";
  if (!analysis.is_indefinite()) return "cg";
  return preconditioner == "none" || preconditioner == "jacobi" ? "minres" : "gmres";
}

}  // namespace

PlanNames choose_plan(const Operator& matrix, const SolveOptions& options) {
  const MatrixInfo& info = matrix.analysis.info;
  if (info.rows != info.columns) {
    throw Error(Fault::unsuitable,
                text("the matrix is ", info.rows, " x ", info.columns, ", and a solve needs a square one"));
  }
  PlanNames names{options.method, options.preconditioner};
  if (names.preconditioner == "auto") names.preconditioner = automatic_preconditioner(matrix, options);
  if (names.method == "auto") names.method = automatic_method(matrix.analysis, names.preconditioner, options);
  look_up(kPreconditioners, names.preconditioner, "preconditioner");
  if (look_up(kMethods, names.method, "method").hermitian)
    require_hermitian(matrix, names.method, "gmres or bicgstab");
  return names;
}

std::string preconditioner_settings(const PlanNames& names, const Operator& matrix,
                                    const SolveOptions& options) {
  const unsigned reads = look_up(kPreconditioners, names.preconditioner, "preconditioner").reads;
  const AmgOptions& amg = options.amg;
  const SorOptions& sor = options.sor;
  // Multigrid is the same under every method on a definite matrix. The others are cheap to make again.
  const bool any_method = (reads & hierarchy) != 0 && !matrix.analysis.is_indefinite();
  std::string settings =
      text(names.preconditioner, ' ', any_method || look_up(kMethods, names.method, "method").hermitian);
  const auto add = [&](Reads which, const auto&... values) {
    if ((reads & which) != 0) (settings += ... += text(' ', std::setprecision(17), values));
  };
  add(blocks, options.block_size.value_or(0));
  add(ordering, static_cast<int>(options.ordering));
  add(relaxation, sor.omega, sor.sweeps, sor.symmetric);
  add(degree, options.chebyshev_degree);
  add(hierarchy, amg.strength_threshold.value_or(-1), amg.sweeps.value_or(0), amg.full_precision);
  return settings;
}

Plan::Plan(const PlanNames& names, SetupRequest request, std::shared_ptr<ReadyPreconditioner> shared)
    : names(names), norm(request.options.norm), restart(request.options.restart), ready(std::move(shared)) {
  const MethodEntry& entry = look_up(kMethods, names.method, "method");
  request.definite = entry.hermitian;
  if (!ready) {
    const Count before = request.queue.bytes();
    ready = std::make_shared<ReadyPreconditioner>();
    ready->settings = preconditioner_settings(names, request.matrix, request.options);
    ready->preconditioner = look_up(kPreconditioners, names.preconditioner, "preconditioner").make(request);
    ready->info = {names.preconditioner, request.queue.bytes() - before};
    ready->preconditioner->describe(ready->info);
  }
  judges_preconditioned = WS_TYPE::judges_preconditioned(request, *ready->preconditioner);
  error_only_falls = names.method == "cg";
  skips_fixed_rows = entry.hermitian || !ready->info.levels.empty();
  method = entry.make(request, *ready->preconditioner);
  loop = std::make_unique<Loop>(request.queue, &method->progress()->halt, [this] { method->iterate(); });
}

bool Plan::serves(const Operator& matrix, const SolveOptions& options) const {
  const bool same_restart = !look_up(kMethods, names.method, "method").restarts || options.restart == restart;
  return same_restart && options.norm == norm &&
         preconditioner_settings(names, matrix, options) == ready->settings;
}

}  // namespace warmsolve::solvers::WS_TYPE
