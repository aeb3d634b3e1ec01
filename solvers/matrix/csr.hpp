#pragma once

#include "solvers/device/kernels.hpp"
#include "solvers/device/scalar.hpp"
#include "solvers/device/shared_buffer.hpp"
#include "solvers/ranks/halo.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// What kernels capture of a Csr.
struct CsrView {
  Index rows;
  int height;
  int width;
  const Index* offsets;
  const Index* indices;
  Scalar* values;

  [[nodiscard]] WS_KERNEL Index begin(Index row) const { return offsets[row]; }
  [[nodiscard]] WS_KERNEL Index end(Index row) const { return offsets[row + 1]; }
  [[nodiscard]] WS_KERNEL Index length(Index row) const { return end(row) - begin(row); }
  [[nodiscard]] WS_KERNEL Scalar* block(Index entry) const {
    return values + Count{entry} * (height * width);
  }

  /// For ordinary matrices. Every lane of the team must call it.
  [[nodiscard]] WS_KERNEL Scalar row_times(Index row, const Scalar* x, const Team& team) const {
    Scalar product = 0;
    for (Index e = begin(row) + team.lane; e < end(row); e += team.size) product += values[e] * x[indices[e]];
    return team.combine<Add>(product);
  }

  /// The entry at (row, column), or -1.
  [[nodiscard]] WS_KERNEL Index find(Index row, Index column) const {
    const Index entry = lower_bound(indices, begin(row), end(row), column);
    return entry < end(row) && indices[entry] == column ? entry : -1;
  }
  /// For ordinary matrices.
  [[nodiscard]] WS_KERNEL Scalar at(Index row, Index column) const {
    const Index entry = find(row, column);
    return entry < 0 ? 0 : values[entry];
  }
  /// For ordinary matrices: whether the row holds only zeros.
  [[nodiscard]] WS_KERNEL bool is_empty(Index row) const {
    for (Index e = begin(row); e < end(row); ++e) {
      if (values[e] != 0) return false;
    }
    return true;
  }
  [[nodiscard]] WS_KERNEL Index row_of(Index entry) const {
    return lower_bound(offsets, 0, rows, entry + 1) - 1;
  }
};

/// A longer row takes a few threads as long as a large matrix's other rows take the whole device.
inline constexpr Index kLongRow = 1024;

/// Compressed rows with ascending, distinct columns. An entry is a dense, row-major block of height x width
/// values, 1 x 1 in an ordinary matrix; `rows` and `columns` count blocks. Copies share their arrays.
struct Pattern {
  Index rows = 0;
  Index columns = 0;
  int height = 1;
  int width = 1;
  SharedBuffer<Index> offsets;
  SharedBuffer<Index> indices;
  HaloPointer halo;  ///< Numbers the columns, where the rows are only those that this rank owns.
  /// These two are of this rank's rows, if measure_rows() has been called. They only guide the work.
  Index longest_row = 0;
  SharedBuffer<Index> hubs;  ///< The rows over which a warp would outlast the device's pass over all others.

  [[nodiscard]] bool has_long_rows() const { return longest_row > kLongRow; }
  [[nodiscard]] Numbering numbering() const { return numbering_of(halo); }
  [[nodiscard]] Index owned_columns() const { return halo ? halo->owned() : columns; }
  /// Those of all ranks.
  [[nodiscard]] Index all_columns() const {
    return halo ? static_cast<Index>(halo->partition.total()) : columns;
  }
  [[nodiscard]] Index entries() const { return static_cast<Index>(indices.size()); }
  [[nodiscard]] Index scalar_rows() const { return rows * height; }
  [[nodiscard]] double mean_length() const { return static_cast<double>(entries()) / rows; }
  [[nodiscard]] CsrView view_with(Scalar* values) const {
    return {rows, height, width, offsets.data(), indices.data(), values};
  }
  [[nodiscard]] CsrView pattern_view() const { return view_with(nullptr); }

  /// A team that suits one pass over a row, in which each lane should have about `share` entries. A matrix
  /// that cannot fill a GPU gets lanes to spare, which cost nothing and shorten its longest row.
  [[nodiscard]] TeamShape row_team(double share = 4) const {
    constexpr double kHalfOfAGpu = 135'000;
    if (kOnGpu && has_long_rows()) return team_of(32);
    return {lanes_for(std::max(mean_length() / share, kOnGpu ? kHalfOfAGpu / rows : 0))};
  }

  /// This many lanes for a row, but all that a team can have for a hub.
  [[nodiscard]] TeamShape team_of(int lanes) const {
    return {lanes, 0, hubs.data(), static_cast<Index>(hubs.size())};
  }
};

inline void measure_rows(Queue& queue, Pattern& pattern) {
  if (pattern.columns <= kLongRow || pattern.rows == 0) return;
  const CsrView a = pattern.pattern_view();
  const auto length = [=] WS_KERNEL(Index i) { return Maxima<1>{1.0 * a.length(i)}; };
  pattern.longest_row = static_cast<Index>(total_here<Maxima<1>>(queue, a.rows, length)[0]);
  const Index bound = 2 * kLongRow + pattern.entries() / 4096;
  if (pattern.longest_row > bound)
    pattern.hubs =
        places_where(queue, a.rows, [=] WS_KERNEL(Index i) -> bool { return a.length(i) > bound; });
}

struct Csr : Pattern {
  Buffer<Scalar> values;

  [[nodiscard]] const Pattern& pattern() const { return *this; }
  [[nodiscard]] CsrView view() const { return view_with(values.data()); }
};

/// A matrix whose values are not set.
inline Csr on_pattern(Queue& queue, const Pattern& pattern) {
  return {pattern, Buffer<Scalar>(queue, Count{pattern.entries()} * pattern.height * pattern.width)};
}

enum class Terms { signed_values, sizes };

/// ‖A x‖, or ‖|A||x|‖: the scale of its rounding error. For ordinary matrices, and not tuned.
template <class Work>
double product_norm(Queue& queue, const Csr& matrix, const Work* owned, Terms terms) {
  const WithGhosts all(queue, matrix.halo, owned);
  return root(total<Squares>(queue, matrix.rows, [=, a = matrix.view(), x = all.data()] WS_KERNEL(Index i) {
    Scalar product = 0;
    for (Index e = a.begin(i); e < a.end(i); ++e) {
      const Scalar term = a.values[e] * x[a.indices[e]];
      product += terms == Terms::sizes ? Scalar(magnitude(term)) : term;
    }
    return square(product);
  }));
}

}  // namespace warmsolve::solvers::WS_FIELD
