#include "solvers/krylov/plan_store.hpp"

#include <set>

#include "solvers/precond/amg/hierarchy.hpp"

namespace warmsolve::solvers::WS_TYPE {
namespace {

std::unique_ptr<Nullspace> find_nullspace(Queue& queue, const Operator& matrix, const Hints& hints,
                                          NullspaceChoice choice) {
  if (choice == NullspaceChoice::none) return nullptr;
  if (choice == NullspaceChoice::automatic) {
    if (!hints.nullspace.empty()) return span_nullspace(queue, matrix.csr, hints.nullspace);
    return find_constant_nullspace(queue, matrix.csr, matrix.analysis, (kSingle ? 4 : 16) * kEpsilon);
  }
  auto constants = find_constant_nullspace(queue, matrix.csr, matrix.analysis, kClaimedZero);
  if (constants) return constants;
  throw Error(Fault::unsuitable,
              "nullspace is 'constant', but no connected part of the matrix has rows that sum to zero");
}

}  // namespace

void PlanStore::ready_nullspace(NullspaceChoice choice) {
  if (nullspace_choice_ == choice) return;
  ++changes_;
  auto nullspace = find_nullspace(queue_, matrix_, hints_, choice);
  // Iterations are bound to the null space, so another one ends them.
  if (nullspace || nullspace_) {
    std::erase_if(plans_, [](const auto& entry) { return !entry.first.is_direct(); });
    choosers_.clear();
  }
  nullspace_ = std::move(nullspace);
  nullspace_choice_ = choice;
}

Chooser& PlanStore::begin_search(const SolveOptions& options) {
  check_names(matrix_, options);
  ready_nullspace(options.nullspace);
  const Analysis& analysis = matrix_.analysis;
  const Traits traits{
      analysis.info,         analysis.is_indefinite(), analysis.empty_rows,      analysis.dominance,
      analysis.mean_row_sum, analysis.mean_span,       largest_inverted(queue_), queue_.speeds()};
  Chooser& search =
      choosers_.try_emplace({options.method, options.preconditioner}, traits, options).first->second;
  search.begin(options, [&](const Route& route) { return plans_.contains(route); });
  return search;
}

Plan* PlanStore::next_plan(Chooser& search, const SolveOptions& options) {
  while (const Route* route = search.next()) {
    try {
      Plan* plan = ready_plan(*route, search, options);
      if (plan == nullptr) continue;
      if (const Route* replaced = search.take_replaced()) discard(*replaced);
      return plan;
    } catch (const Error& error) {
      if (error.fault() == Fault::device_failed || error.fault() == Fault::invalid_input) throw;
      if (error.fault() == Fault::out_of_memory && options.make_room && options.make_room()) continue;
      search.could_not_set_up(error);
    }
  }
  return nullptr;
}

Plan* PlanStore::ready_plan(const Route& route, Chooser& search, const SolveOptions& options) {
  if (const auto found = plans_.find(route); found != plans_.end() && found->second->serves(matrix_, options))
    return found->second.get();
  ++changes_;
  const SetupRequest request = this->request(options);
  std::unique_ptr<Plan> plan;
  if (route.is_direct()) {
    auto factors = std::make_unique<Factorization>(queue_, matrix_, route.factoring, host_budget_);
    if (!search.still_pays(factors->cost())) return nullptr;
    factors->factor(options.make_room);
    plan = std::make_unique<Plan>(route, request, std::move(factors));
  } else {
    const std::string settings = preconditioner_settings(route, matrix_, options);
    std::shared_ptr<ReadyPreconditioner> shared;
    for (const auto& [other_route, other] : plans_) {
      if (other->ready->settings == settings) shared = other->ready;
    }
    plan = std::make_unique<Plan>(route, request, shared);
  }
  return (plans_[route] = std::move(plan)).get();
}

void PlanStore::discard(const Route& route) {
  if (!route.is_direct() && choosers_.contains(route)) return;
  if (const auto found = plans_.find(route); found != plans_.end()) {
    plans_.erase(found);
    ++changes_;
  }
}

std::vector<PreconditionerInfo> PlanStore::resident() const {
  std::vector<PreconditionerInfo> list;
  std::set<const ReadyPreconditioner*> listed;
  for (const auto& [route, plan] : plans_) {
    if (listed.insert(plan->ready.get()).second) list.push_back(plan->ready->info);
  }
  return list;
}

}  // namespace warmsolve::solvers::WS_TYPE
