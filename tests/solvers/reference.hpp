#pragma once

// Reference arithmetic in complex<double>, which stands for all four scalar types. It shares nothing with the
// library.

#include <complex>
#include <map>
#include <vector>

#include "tests/solvers/matrices.hpp"

namespace warmsolve::solvers::test {

using Complex = std::complex<double>;
using Values = std::vector<Complex>;
using Dense = std::vector<Values>;  ///< By rows.
using Sparse = std::vector<std::map<int, Complex>>;

Sparse sparse(const Triplets& a);
Dense dense(const Sparse& a);
Values times(const Sparse& a, const Values& x);
Values times(Complex factor, Values x);
Values minus(Values x, const Values& y);
Complex dot(const Values& x, const Values& y);  ///< xᴴy
double length(const Values& x);

/// ‖|A||x|‖, which bounds the rounding in A x.
double size_of_terms(const Sparse& a, const Values& x);

/// Gaussian elimination with partial pivoting.
Values solve_dense(Dense a, Values b);

enum class Family { positive, negative, indefinite, general, complex_symmetric };

struct Recipe {
  Family family = Family::positive;  ///< The first three are Hermitian.
  int n = 1;
  bool complex = false;
  unsigned seed = 1;
  double scale = 1;
  bool dirichlet = false;  ///< Some rows are the identity's, and their columns stay.
};

/// Diagonally dominant, and so well conditioned and safe to factor in any order. Rows are uneven, one is
/// long, and a general matrix has entries without a mirror image. Only Dirichlet rows hold a single entry, if
/// n > 1.
Sparse random_matrix(const Recipe& recipe);
Values random_values(int n, bool complex, unsigned seed);

}  // namespace warmsolve::solvers::test
