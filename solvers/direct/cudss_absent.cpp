#include "solvers/direct/factors.hpp"
#include "solvers/error.hpp"

namespace warmsolve::solvers::direct {

std::string cudss_absence() {
  return "this build has no cuDSS";
}

std::unique_ptr<Factors> analyse_with_cudss(const Matrix&, void*, const Memory&) {
  throw Error(Fault::unsuitable, cudss_absence());
}

}  // namespace warmsolve::solvers::direct
