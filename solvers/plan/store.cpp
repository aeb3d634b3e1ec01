#include "solvers/plan/store.hpp"

#include <set>

#include "solvers/precond/amg/hierarchy.hpp"
#include "solvers/text.hpp"

namespace warmsolve::solvers::WS_TYPE {
namespace {

constexpr double kRoundedZero = (kSingle ? 4 : 16) * kEpsilon;

/// Throws Error for a row that is empty only in the second matrix: a preconditioner would be singular there.
void require_no_other_empty_row(Queue& queue, const Operator& second, const Operator& matrix) {
  if (second.analysis.empty_rows == 0) return;
  const auto row = find_first(
      queue, matrix.rows(),
      [p = second.csr.view(), a = matrix.csr.view(), fixed = matrix.analysis.fixed.data()] WS_KERNEL(
          Index i) { return p.is_empty(i) && !fixed[i] && !a.is_empty(i); });
  if (row) throw Error(Fault::unsuitable, text("row ", *row, " (counting from 0) holds only zeros"));
}

}  // namespace

Traits PlanStore::traits() const {
  const Analysis& analysis = matrix().analysis;
  const Analysis& source = matrices_.preconditioning->analysis;
  // The methods must suit both matrices, and the preconditioners only the one that they are built from.
  MatrixInfo info = analysis.info;
  info.hermitian &= source.info.hermitian;
  info.zero_diagonals = analysis.empty_rows + source.info.zero_diagonals - source.empty_rows;
  return {info,
          analysis.is_indefinite() || source.is_indefinite(),
          analysis.empty_rows,
          source.dominance,
          source.mean_row_sum,
          analysis.mean_span,
          largest_inverted(queue_),
          speeds_of_ranks(queue_),
          queue_.comm() != nullptr};
}

std::unique_ptr<Nullspace> PlanStore::find_nullspace(NullspaceChoice choice) {
  const Operator& a = matrix();
  if (choice == NullspaceChoice::none) return nullptr;
  if (choice == NullspaceChoice::automatic) {
    if (!hints_.nullspace.empty()) return span_nullspace(queue_, a.csr, hints_.nullspace);
    return find_constant_nullspace(queue_, a.csr, a.analysis, kRoundedZero, parts_);
  }
  auto constants = find_constant_nullspace(queue_, a.csr, a.analysis, kClaimedZero, parts_);
  if (constants) return constants;
  throw Error(Fault::unsuitable,
              "nullspace is 'constant', but no connected part of the matrix has rows that sum to zero");
}

void PlanStore::ready_nullspace(NullspaceChoice choice) {
  if (nullspace_choice_ == choice) return;
  ++changes_;
  background_.clear();
  auto nullspace = find_nullspace(choice);
  // Iterations are bound to the null space, so another one ends them.
  if (nullspace || nullspace_) {
    std::erase_if(plans_, [](const auto& entry) { return !entry.first.is_direct(); });
    choosers_.clear();
  }
  nullspace_ = std::move(nullspace);
  nullspace_choice_ = choice;
}

Chooser& PlanStore::begin_search(const SolveOptions& options) {
  check_names(matrices_, options);
  ready_nullspace(options.nullspace);
  std::erase_if(background_, [](const auto& entry) { return entry.second.is_done(); });
  Chooser& search =
      choosers_.try_emplace({options.method, options.preconditioner}, traits(), options).first->second;
  if (!search.serves(options)) search = Chooser(traits(), options);
  search.begin(options, [&](const Route& route) { return plans_.contains(route); });
  return search;
}

Plan* PlanStore::next_plan(Chooser& search, const SolveOptions& options) {
  while (const Route* route = search.next()) {
    try {
      if (const auto rival = search.overlapping_rival(); rival && rival->overlap.at_once)
        in_background(rival->route, options);
      Plan* plan = ready_plan(*route, search, options);
      if (plan == nullptr) continue;
      if (const Route* replaced = search.take_replaced()) discard(*replaced);
      return plan;
    } catch (const Error& error) {
      if (error.fault() == Fault::device_failed || error.fault() == Fault::invalid_input) throw;
      if (error.fault() == Fault::out_of_memory &&
          (free_block_memory() || (options.make_room && options.make_room())))
        continue;
      search.could_not_set_up(error);
    }
  }
  if (plans_.empty()) parts_ = {};  // A request that is refused leaves nothing behind.
  return nullptr;
}

ReadyPreconditioner PlanStore::set_up(Queue& queue, const Route& route, const SolveOptions& options,
                                      std::any structure) const {
  const Operator& source = *matrices_.preconditioning;
  SetupRequest request{queue, source, hints_, options, nullspace_.get(), false, std::move(structure)};
  if (!matrices_.second || route.preconditioner == "none") return set_up_preconditioner(route, request);
  return about_second_matrix([&] {
    require_no_other_empty_row(queue, source, matrix());
    SharedBuffer<Index> parts;
    const auto own = nullspace_
                         ? nullptr
                         : find_constant_nullspace(queue, source.csr, source.analysis, kRoundedZero, parts);
    if (own) request.nullspace = own.get();
    return set_up_preconditioner(route, request);
  });
}

Groundwork PlanStore::lay_groundwork(Queue& queue, const Route& route, const SolveOptions& options) const {
  if (!route.is_direct()) return {std::make_shared<ReadyPreconditioner>(set_up(queue, route, options, {}))};
  return {nullptr, std::make_unique<Factorization>(queue, matrix(), route.factoring, host_budget_)};
}

BackgroundSetup& PlanStore::in_background(const Route& route, const SolveOptions& options) {
  if (const auto found = background_.find(route); found != background_.end()) {
    if (!found->second.is_abandoned()) return found->second;
    background_.erase(found);
  }
  const auto work = [=, this](Queue& queue) { return lay_groundwork(queue, route, options); };
  return background_.try_emplace(route, queue_, work).first->second;
}

void PlanStore::overlap(Trial& trial, const Chooser& search, const SolveOptions& options) {
  std::optional<Chooser::Rival> rival = search.overlapping_rival();
  if (!rival) return;
  rival->overlap.pending = [this, route = rival->route, &options] {
    const BackgroundSetup& begun = in_background(route, options);
    return begun.is_done() ? nullptr : begun.done_flag();
  };
  trial.overlap(std::move(rival->overlap));
}

void PlanStore::end_search() {
  for (auto& [route, setup] : background_) setup.abandon();
}

std::unique_ptr<Plan> PlanStore::make_plan(const Route& route, Chooser& search, const SolveOptions& options) {
  Groundwork groundwork;
  auto& [ready, factors] = groundwork;
  if (const auto begun = background_.extract(route); begun && !begun.mapped().is_abandoned())
    groundwork = begun.mapped().take();
  if (!route.is_direct() && !ready) {
    const std::string settings = preconditioner_settings(route, *matrices_.preconditioning, options);
    for (const auto& [other_route, other] : plans_) {
      if (other->ready->settings == settings) ready = other->ready;
    }
  }
  if (!ready && !factors) groundwork = lay_groundwork(queue_, route, options);
  if (factors) {
    if (!factors->is_analysed() && !search.may_pay(factors->cost())) return nullptr;
    factors->analyse(options.make_room);
    if (!search.still_pays(factors->cost())) return nullptr;
    factors->factor(options.make_room);
    ready = std::make_shared<ReadyPreconditioner>(describe_factors(route, *factors));
  }
  auto plan = std::make_unique<Plan>(route, options, ageing_of(traits(), route), std::move(ready),
                                     std::move(factors));
  plan->bind(request(plan->options));
  return plan;
}

Plan* PlanStore::ready_plan(const Route& route, Chooser& search, const SolveOptions& options) {
  auto found = plans_.find(route);
  if (found != plans_.end() && route.is_direct() &&
      found->second->ageing.due(found->second->ready->age) != Renewal::none) {
    search.add_note(
        "the factors on the analysis of earlier values fell short, so the matrix was analysed again");
    plans_.erase(std::exchange(found, plans_.end()));
  }
  if (found == plans_.end() || !found->second->serves(*matrices_.preconditioning, options)) {
    // A library that is missing must not make a solve cold.
    if (const std::string absence = by_cudss(route.factoring) ? direct::cudss_absence() : "";
        !absence.empty())
      throw Error(Fault::unsuitable, absence);
    ++changes_;
    std::unique_ptr<Plan> made = make_plan(route, search, options);
    if (!made) return nullptr;
    found = plans_.insert_or_assign(route, std::move(made)).first;
  }
  Plan& plan = *found->second;
  renew_if_due(plan, search, options);
  if (plan.is_bound()) return &plan;
  ++changes_;
  plan.bind(request(plan.options));
  return &plan;
}

bool PlanStore::free_block_memory() {
  bool was_wide = false;
  for (const auto& [route, plan] : plans_) {
    if (plan->lanes.size() <= 1) continue;
    was_wide = true;
    std::generate(plan->iterations.begin() + 1, plan->iterations.end(), [] { return Iteration{}; });
    plan->lanes.resize(1);
  }
  return was_wide;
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
