#include "solvers/krylov/plan.hpp"

#include <array>
#include <string_view>

#include "solvers/text.hpp"

namespace warmsolve::solvers::WS_DEVICE {
namespace {

struct MethodEntry {
  std::string_view name;
  decltype(&make_cg) make;
  bool needs_symmetry;
};

struct PreconditionerEntry {
  std::string_view name;
  decltype(&make_identity) make;
};

constexpr std::array kMethods{MethodEntry{"cg", make_cg, true}};

constexpr std::array kPreconditioners{
    PreconditionerEntry{"none", make_identity},
    PreconditionerEntry{"jacobi", make_jacobi},
    PreconditionerEntry{"amg", make_amg},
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
  if (analysis.info.zero_diagonals > analysis.empty_rows) return "none";
  // This much dominance bounds Jacobi's condition number by 19, and so its iterations by about 40.
  const bool dominant = analysis.dominance <= 0.9;
  // CG needs about as many iterations as rows at worst, and these many cost less than a set-up.
  const bool little_work = options.expected_solves <= 1000 / matrix.rows();
  return dominant || little_work || analysis.info.diagonal_sign == DiagonalSign::mixed ? "jacobi" : "amg";
}

}  // namespace

PlanNames choose_plan(const Operator& matrix, const SolveOptions& options) {
  const MatrixInfo& info = matrix.analysis.info;
  if (info.rows != info.columns) {
    throw Error(Fault::unsuitable,
                text("the matrix is ", info.rows, " x ", info.columns, ", and a solve needs a square one"));
  }
  PlanNames names{
      options.method == "auto" ? "cg" : options.method,
      options.preconditioner == "auto" ? automatic_preconditioner(matrix, options) : options.preconditioner};
  look_up(kPreconditioners, names.preconditioner, "preconditioner");
  if (look_up(kMethods, names.method, "method").needs_symmetry && !info.symmetric) {
    throw Error(
        Fault::unsuitable,
        text(
            "the matrix is not symmetric (", matrix.analysis.asymmetry, "), and ", names.method,
            " needs a symmetric one. If only one triangle was stored, give both or mark the file symmetric"));
  }
  return names;
}

Plan::Plan(const PlanNames& names, const SetupRequest& request)
    : amg(request.options.amg), block_size(request.options.block_size), info{names.preconditioner} {
  const Count before = request.queue.bytes();
  preconditioner = look_up(kPreconditioners, names.preconditioner, "preconditioner").make(request);
  info.bytes = request.queue.bytes() - before;
  preconditioner->describe(info);
  method = look_up(kMethods, names.method, "method").make(request, *preconditioner);
  loop = std::make_unique<Loop>(request.queue, &method->progress()->halt, [this] { method->iterate(); });
}

}  // namespace warmsolve::solvers::WS_DEVICE
