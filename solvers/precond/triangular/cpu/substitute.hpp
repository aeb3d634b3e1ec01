#pragma once

// The CPU's substitution: a thread takes a part, once the parts that it needs are done.

#include <array>

#include "solvers/precond/triangular/triangle.hpp"

namespace warmsolve::solvers::WS_FIELD {

template <class Stored>
void substitute(Queue& queue, const Sweep<Stored>& sweep, const Stored* f, Stored* x) {
  const Triangle<Stored>& triangle = sweep.triangle;
  const TriangleView<Stored> t = sweep.view();
  const auto solve_strand = [=](const Strand& strand) {
    const int lanes = strand.lanes();
    for (int k = 0; k < strand.rows; ++k) {
      const Index p = strand.first_position + k;
      Stored value = t.weights != nullptr ? t.weights[p] * f[t.unknowns[p]] : f[t.unknowns[p]];
      for (int lane = k << strand.lane_bits; lane < (k + 1) << strand.lane_bits; ++lane) {
        for (Index step = 0, e = strand.first_entry + lane; step < strand.steps; ++step, e += lanes)
          value -= t.values[e] * t.solved[t.positions[e]];
      }
      t.solved[p] = x[t.unknowns[p]] = value;
    }
  };
  for (std::size_t wave = 0; wave + 1 < triangle.waves.size(); ++wave) {
    const Index first = triangle.waves[wave];
    const Index parts = triangle.waves[wave + 1] - first;
    const auto solve_part = [=](Count k) {
      for (Index s = t.first_strands[first + k]; s < t.first_strands[first + k + 1]; ++s)
        solve_strand(t.strands[s]);
    };
    for_each(queue, parts, solve_part, parts > 1 ? kGrain : 1);
  }
}

/// Nothing waits for a value here, so nothing is cleared.
template <class Stored>
void clear_position(const TriangleView<Stored>& /*triangle*/, Index /*position*/) {}

/// Roughly, in units of the time that the rest of an iteration takes.
inline double relative_sweep_time(const Csr& matrix, Index depth) {
  const bool parallel = Count{depth} * 8 * kPartRows<Scalar> < matrix.rows && depth <= 64;
  return parallel ? 0.7 : 0.3 + 0.25 * std::min(omp_get_max_threads(), 8);
}

}  // namespace warmsolve::solvers::WS_FIELD
