#pragma once

#include <algorithm>
#include <optional>

#include "bench/peers/cusparse_krylov/library.cuh"

namespace baseline {

/// The place of each row's diagonal entry.
inline std::vector<int> diagonal_places(const HostCsr& a) {
  std::vector<int> places(a.rows());
  for (int i = 0; i < a.rows(); ++i) {
    const auto end = a.columns.begin() + a.offsets[i + 1];
    const auto found = std::find(a.columns.begin() + a.offsets[i], end, i);
    if (found == end) throw std::runtime_error("row " + std::to_string(i) + " has no diagonal entry");
    places[i] = static_cast<int>(found - a.columns.begin());
  }
  return places;
}

/// L and U on A's pattern, L's unit diagonal implied. With `eliminate` they are ILU(0)'s, which for a
/// symmetric matrix is ICC(0). Without it they are (D + L) D⁻¹ and D + U, which is symmetric SOR at ω = 1.
inline HostCsr factors(HostCsr a, bool eliminate) {
  const std::vector<int> diagonal = diagonal_places(a);
  for (int i = 0; i < a.rows(); ++i) {
    for (int e = a.offsets[i]; e < diagonal[i]; ++e) {
      const int k = a.columns[e];
      a.values[e] /= a.values[diagonal[k]];
      if (!eliminate) continue;
      for (int own = e + 1, other = diagonal[k] + 1; own < a.offsets[i + 1]; ++own) {
        while (other < a.offsets[k + 1] && a.columns[other] < a.columns[own]) ++other;
        if (other < a.offsets[k + 1] && a.columns[other] == a.columns[own])
          a.values[own] -= a.values[e] * a.values[other];
      }
    }
  }
  return a;
}

inline HostCsr triangle(const HostCsr& a, bool lower) {
  HostCsr part{{0}};
  for (int i = 0; i < a.rows(); ++i) {
    for (int e = a.offsets[i]; e < a.offsets[i + 1]; ++e) {
      if (lower ? a.columns[e] > i : a.columns[e] < i) continue;
      part.columns.push_back(a.columns[e]);
      part.values.push_back(a.values[e]);
    }
    part.offsets.push_back(static_cast<int>(part.values.size()));
  }
  return part;
}

static __global__ void apply_jacobi(int n, const double* inverse, const double* r, double* z) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) z[i] = inverse[i] * r[i];
}

/// Factors on the host, which is not timed, and applies on the GPU.
class Preconditioner {
 public:
  Preconditioner(const HostCsr& a, const std::string& name) : n_(a.rows()) {
    if (name == "jacobi") {
      std::vector<double> inverse;
      for (const int place : diagonal_places(a)) inverse.push_back(1 / a.values[place]);
      inverse_diagonal_ = inverse;
    } else if (name == "sor" || name == "icc" || name == "ilu") {
      const HostCsr both = factors(a, name != "sor");
      lower_.emplace(triangle(both, true), CUSPARSE_FILL_MODE_LOWER, CUSPARSE_DIAG_TYPE_UNIT);
      upper_.emplace(triangle(both, false), CUSPARSE_FILL_MODE_UPPER, CUSPARSE_DIAG_TYPE_NON_UNIT);
    } else if (name != "none") {
      throw std::runtime_error("unknown preconditioner " + name);
    }
  }

  /// Returns M⁻¹ r: in z, or r itself without a preconditioner.
  double* operator()(double* r, double* z) {
    if (lower_ && upper_) {
      (*lower_)(r, raw(between_));
      (*upper_)(raw(between_), z);
      return z;
    }
    if (inverse_diagonal_.empty()) return r;
    apply_jacobi<<<blocks_for(n_), kThreads>>>(n_, raw(inverse_diagonal_), r, z);
    return z;
  }

 private:
  int n_;
  Vector inverse_diagonal_;
  Vector between_ = Vector(n_);
  std::optional<TriangularSolve> lower_, upper_;
};

}  // namespace baseline
