#pragma once

// A triangle laid out for substitution: x_i = weight_i f_i - Σ_j t_ij x_j.
//
// Its rows are cut, in the sweep's order, into parts whose x fits a multiprocessor's shared memory. Within a
// part they are sorted by level, and a row's place in that order is its position. Most of a chain of
// dependent rows then stays within one part, where a step costs a tenth of one between multiprocessors.

#include <cstdint>
#include <vector>

#include "solvers/precond/triangular/levels.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// The most rows of a part, unless the triangle is thin.
template <class Stored>
inline constexpr Index kPartRows = std::min<Index>(4096, 32768 / sizeof(Stored));

/// A row gets enough lanes to be done in this many steps, unless it is too long for that.
inline constexpr int kStrandSteps = 4;

/// Up to 32 lanes of rows with the same part and level. A row has 2^lane_bits neighbouring lanes, and lane
/// l's entry of step s is first_entry + s * lanes() + l.
struct alignas(16) Strand {
  Index first_position;
  Index first_entry;
  Index steps;
  std::uint16_t rows;
  std::uint16_t lane_bits;

  [[nodiscard]] WS_KERNEL int lanes() const { return rows << lane_bits; }
};

/// Its levels leave most of a strand's lanes idle, so a sweep takes as long as its chain of rows.
inline bool is_thin(Index rows, Count strands) {
  return rows < 12 * strands;
}

/// The most rows of a thin triangle's part, which takes most of a multiprocessor's shared memory.
template <class Stored>
Index long_part_rows(const Queue& queue) {
  return static_cast<Index>(queue.shared_bytes() * 7 / 8 / sizeof(Stored));
}

template <class Stored>
struct TriangleView {
  Index rows;
  Index part_rows;
  const Index* first_strands;
  const Strand* strands;
  const Index* unknowns;
  const Stored* weights;
  const Index* positions;
  const Stored* values;
  Stored* solved;
  Index* ticket;
};

template <class Stored>
struct Triangle {
  Index rows = 0;
  Index part_rows = 0;
  Buffer<Index> first_strands;  ///< For each part, and one more.
  Buffer<Strand> strands;
  Buffer<Index> unknowns;   ///< For each position, its row in the system's own order.
  Buffer<Stored> weights;   ///< For each position. Empty where all are 1.
  Buffer<Index> positions;  ///< For each entry, its column's. Padding has `rows`.
  Buffer<Stored> values;
  std::vector<Index> waves;  ///< Parts waves[k] to waves[k + 1] - 1 need nothing of each other.
  Count entries = 0;         ///< Without the padding.

  /// Of one substitution, which reads f, writes x, and clears and writes x by position.
  [[nodiscard]] Cost cost() const {
    const Count stored =
        strands.bytes() + unknowns.bytes() + weights.bytes() + positions.bytes() + values.bytes();
    return {kRealFlops * static_cast<double>(2 * entries + weights.size()),
            static_cast<double>(stored) + 4.0 * rows * sizeof(Stored)};
  }
};

/// A triangle, and what one substitution at a time writes.
template <class Stored>
struct Sweep {
  const Triangle<Stored>& triangle;
  Buffer<Stored> solved;  ///< x by position, and then a zero for the padding.
  Buffer<Index> ticket;

  Sweep(Queue& queue, const Triangle<Stored>& triangle)
      : triangle(triangle), solved(filled<Stored>(queue, Count{triangle.rows} + 1, 0)), ticket(queue, 1) {}

  [[nodiscard]] TriangleView<Stored> view() const {
    const Triangle<Stored>& t = triangle;
    return {t.rows,           t.part_rows,        t.first_strands.data(), t.strands.data(), t.unknowns.data(),
            t.weights.data(), t.positions.data(), t.values.data(),        solved.data(),    ticket.data()};
  }
};

/// What a triangle is made from: t_ij = a_ij / pivot_i.
struct TriangleSource {
  HalfView half;
  double mean_length;  ///< Of its rows.
  const Levels& levels;
  const Scalar* pivots;
  const Index* unknowns;  ///< Each row's place in the system's own order; null where that is the same.
  double weight_divisor;  ///< weight_i = 1 / (weight_divisor * pivot_i); or 1, if this is 0.
};

/// Stored is Narrow or Scalar.
template <class Stored>
Triangle<Stored> lay_out_triangle(Queue& queue, const TriangleSource& source);

}  // namespace warmsolve::solvers::WS_FIELD
