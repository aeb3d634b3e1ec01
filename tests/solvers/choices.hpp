#pragma once

// The lists that tests of every method and preconditioner run through.

#include <array>
#include <string>
#include <vector>

#include "solvers/options.hpp"

namespace warmsolve::solvers::test {

inline const std::array<std::string, 5> kMethods{"cg", "minres", "gmres", "fgmres", "bicgstab"};

inline SolveOptions in_order(const std::string& method, const std::string& preconditioner,
                             Ordering ordering = Ordering::natural, double rtol = 1e-10) {
  return {.method = method, .preconditioner = preconditioner, .rtol = rtol, .ordering = ordering};
}

inline bool needs_hermitian(const std::string& method) {
  return method == "cg" || method == "minres";
}

/// Each method with each preconditioner, in both orders where the order matters.
inline std::vector<SolveOptions> every_solver(double rtol = 1e-10) {
  std::vector<SolveOptions> solvers;
  for (const std::string& method : kMethods) {
    for (const char* pc : {"none", "jacobi", "block-jacobi", "chebyshev", "amg"})
      solvers.push_back(in_order(method, pc, Ordering::automatic, rtol));
    for (const char* pc : {"sor", "icc", "ilu"}) {
      for (const Ordering ordering : {Ordering::natural, Ordering::multicolor})
        solvers.push_back(in_order(method, pc, ordering, rtol));
    }
  }
  return solvers;
}

/// The options under each norm that their method has.
inline std::vector<SolveOptions> under_each_norm(const SolveOptions& options) {
  std::vector<SolveOptions> all{options};
  if (options.method != "fgmres") all.emplace_back(options).norm = Norm::preconditioned;
  return all;
}

inline std::string label(const SolveOptions& options) {
  std::string text = options.method + " + " + options.preconditioner;
  if (options.ordering == Ordering::multicolor) text += ", multicolor";
  if (options.norm == Norm::preconditioned) text += ", preconditioned norm";
  return text;
}

}  // namespace warmsolve::solvers::test
