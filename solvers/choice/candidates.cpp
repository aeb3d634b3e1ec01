#include "solvers/choice/candidates.hpp"

#include <algorithm>

#include "solvers/text.hpp"

namespace warmsolve::solvers {
namespace {

/// Makes a candidate wait until the one before it has failed.
constexpr double kInReserve = 100;

/// Such a row keeps one warp busy, or is summed by further kernels, so a product outlasts a reduction.
bool products_are_dear(const Traits& traits) {
  return traits.speeds.gpu && traits.has_hubs();
}

std::vector<std::string> preconditioners_for(const Traits& traits, const std::string& method) {
  const bool definite = method == "cg" || method == "minres";
  if (traits.has_zero_diagonal())
    return definite ? std::vector<std::string>{"none"} : std::vector<std::string>{"ilu", "none"};
  if (definite && traits.indefinite) return {"jacobi"};
  const bool under_cg = definite || (method == "auto" && traits.may_be_definite());
  // On a GPU a polynomial saves three quarters of the reductions, each of which outlasts a product. Off the
  // real axis it can diverge, so there it needs a sign that iterations will be many.
  const bool polynomial = traits.speeds.gpu && !products_are_dear(traits) && traits.dominance > 0.9 &&
                          (under_cg || (!traits.info.hermitian && traits.has_smooth_modes()));
  return {polynomial ? "chebyshev" : "jacobi", "amg", under_cg ? "icc" : "ilu"};
}

/// The likeliest first.
std::vector<std::string> methods_for(const Traits& traits, const std::string& preconditioner,
                                     const SolveOptions& options) {
  const bool pointwise = preconditioner == "none" || preconditioner == "jacobi";
  if (traits.info.hermitian && !names_forward_sor(options)) {
    if (!traits.indefinite) return {"cg", "minres"};
    if (pointwise) return {"minres"};
  }
  if (products_are_dear(traits) && traits.has_smooth_modes()) return {"gmres", "bicgstab"};
  // GMRES is the safer, but restarts set it back where iterations are many, as they are for waves.
  if (pointwise || (traits.info.symmetric && traits.is_complex())) return {"bicgstab", "gmres"};
  return {"gmres", "bicgstab"};
}

std::string why_iterate(const Traits& traits, const std::string& preconditioner) {
  const char* kind = traits.info.hermitian ? "symmetric" : "not symmetric";
  if (traits.is_complex()) kind = traits.info.hermitian ? "Hermitian" : "not Hermitian";
  std::string matrix =
      text("the matrix is ", kind, traits.info.hermitian && traits.indefinite ? " and indefinite" : "");
  if (preconditioner == "amg") return matrix + ", and multigrid should repay its set-up";
  if (preconditioner != "jacobi" && preconditioner != "chebyshev") return matrix;
  return matrix + (traits.dominance <= 0.9 ? ", and its diagonal dominates"
                                           : ", and no dearer set-up should repay itself");
}

void add_iterative(std::vector<Candidate>& list, const Traits& traits, const SolveOptions& options) {
  const auto preconditioners = options.preconditioner == "auto" ? preconditioners_for(traits, options.method)
                                                                : std::vector{options.preconditioner};
  for (const std::string& preconditioner : preconditioners) {
    const auto methods =
        options.method == "auto" ? methods_for(traits, preconditioner, options) : std::vector{options.method};
    double handicap = 1;
    for (const std::string& method : methods) {
      const Route route{method, preconditioner};
      list.push_back(
          {route, why_iterate(traits, preconditioner), estimate_iterative(traits, route), handicap});
      handicap *= kInReserve;
    }
  }
}

/// A right-hand side that lies in a few heavy rows takes Jacobi a few iterations, which no estimate can know.
void add_jacobi_as_first_try(std::vector<Candidate>& list, const Traits& traits) {
  if (!traits.speeds.gpu || traits.has_zero_diagonal()) return;
  const Route route{traits.may_be_definite() ? "cg" : "gmres", "jacobi"};
  if (std::ranges::find(list, route, &Candidate::route) != list.end()) return;
  list.push_back({route, "Jacobi took only a few iterations", estimate_iterative(traits, route), 1, true});
}

void add_direct(std::vector<Candidate>& list, const Traits& traits, bool cudss_first) {
  const auto add = [&](Factoring factoring, const char* why, double handicap) {
    list.push_back({Route{"direct", "none", factoring}, why,
                    estimate_direct(traits, factoring, guess_factor_cost(traits)),
                    kFactorsMustWinBy * handicap});
  };
  const bool mirrored = traits.info.hermitian || traits.info.symmetric;
  double host_handicap = 1;
  // Only MUMPS finds the null pivots of a singular matrix.
  if (traits.speeds.gpu && traits.empty_rows == 0) {
    const char* why = "a factorisation should take the least time";
    add(Factoring::cudss, why, 1);
    if (mirrored) add(Factoring::cudss_general, why, 2);
    if (cudss_first) host_handicap = kInReserve * kInReserve;
  }
  const char* why = traits.speeds.gpu ? "a factorisation on the host should take the least time"
                                      : "a factorisation should take the least time";
  add(Factoring::mumps, why, host_handicap);
  if (mirrored) add(Factoring::mumps_general, why, 2 * host_handicap);
  add(Factoring::mumps_least_squares,
      "the matrix seems singular, which a least-squares factorisation allows for", 4 * host_handicap);
}

}  // namespace

std::vector<Candidate> list_candidates(const Traits& traits, const SolveOptions& options) {
  std::vector<Candidate> list;
  const bool direct = options.method == "direct";
  if (!direct) add_iterative(list, traits, options);
  if (traits.partitioned) return list;
  if (direct || names_nothing(options)) add_direct(list, traits, direct);
  if (names_nothing(options)) add_jacobi_as_first_try(list, traits);
  return list;
}

}  // namespace warmsolve::solvers
