#pragma once

// A matrix as packing sees it: rows of entries, which are single values or tiles.

#include <array>
#include <limits>

#include "solvers/matrix/packed.hpp"

namespace warmsolve::solvers::WS_FIELD {

inline constexpr Index kNoColumn = std::numeric_limits<Index>::max();

struct Source : CsrView {
  int tile;
  int tiles_down;  ///< In a block.
  int tiles_across;
  CsrView ordinary;  ///< Holds the values where the tiles were found in it, and `values` is null.
  const Index* cut_rows = nullptr;
  const Index* first_pieces = nullptr;
  Index cut_count = 0;

  Source(const Csr& matrix, const Slicing& slicing)
      : CsrView(slicing.tiles.rows > 0 ? slicing.tiles.pattern_view() : matrix.view()),
        tile(slicing.tile),
        tiles_down(height / tile),
        tiles_across(width / tile),
        ordinary(matrix.view()) {
    if (!slicing.cuts) return;
    cut_rows = slicing.cuts->rows.data();
    first_pieces = slicing.cuts->pieces.starts.data();
    cut_count = static_cast<Index>(slicing.cuts->rows.size());
  }
};

/// One row of entries. Past the matrix's end it is empty.
struct SourceRow {
  Index index = 0;
  Index begin = 0;
  Index length = 0;
  int within = 0;  ///< Where it starts in each of its blocks.

  SourceRow() = default;
  WS_KERNEL SourceRow(const Source& a, Index i) : index(i) {
    if (a.cut_count > 0) {
      become_piece(a, i);
      return;
    }
    const Index block_row = a.tiles_down == 1 ? i : i / a.tiles_down;
    if (block_row >= a.rows) return;
    begin = a.begin(block_row);
    length = a.length(block_row) * a.tiles_across;
    within = (i - block_row * a.tiles_down) * a.tile * a.width;
  }

  /// The block that holds entry k, and how many entries precede it there.
  [[nodiscard]] WS_KERNEL std::pair<Index, int> find(const Source& a, Index k) const {
    if (a.tiles_across == 1) return {begin + k, 0};
    return {begin + k / a.tiles_across, k % a.tiles_across};
  }

  [[nodiscard]] WS_KERNEL Index column(const Source& a, Index k) const {
    if (k >= length) return kNoColumn;
    const auto [block, offset] = find(a, k);
    return a.indices[block] * a.tiles_across + offset;
  }

  /// The value of entry k, or that at (down, across) in it.
  template <int kSize>
  [[nodiscard]] WS_KERNEL Scalar value(const Source& a, const Scaling& scaling, Index k, int down = 0,
                                       int across = 0) const {
    if (k >= length) return 0;
    const auto [block, offset] = find(a, k);
    const Index i = index * kSize + down;
    const Index j = column(a, k) * kSize + across;
    const Scalar given = kSize == 1 || a.values != nullptr
                             ? a.block(block)[within + down * a.width + offset * kSize + across]
                             : look_up(a.ordinary, i, j, k * kSize + across);
    if (scaling.rows == nullptr) return given;
    return scaling.factor * scaling.rows[i] * given * scaling.columns[j];
  }

 private:
  WS_KERNEL void become_piece(const Source& a, Index i) {
    const Index piece = i - a.rows;
    if (piece >= a.first_pieces[a.cut_count]) return;
    Index before = 0;
    if (piece >= 0) {
      const Index cut = lower_bound(a.first_pieces, 0, a.cut_count, piece + 1) - 1;
      index = a.cut_rows[cut];
      before = (piece - a.first_pieces[cut] + 1) * Cuts::kCutLength;
    }
    begin = a.begin(index) + before;
    length = std::min(a.length(index) - before, Index{Cuts::kCutLength});
  }

  /// `usual` is the value's place in its row if all tiles before it are full.
  WS_KERNEL static Scalar look_up(const CsrView& a, Index i, Index j, Index usual) {
    if (usual < a.length(i) && a.indices[a.begin(i) + usual] == j) return a.values[a.begin(i) + usual];
    return a.at(i, j);
  }
};

/// The rows of the lanes of a slice that one thread packs: one lane on a GPU, and all of them on the CPU.
class Lanes {
 public:
  WS_KERNEL Lanes(const Source& a, const Slice& slice, const Team& team)
      : bits_(slice.lane_bits()), first_(team.lane) {
    for (int k = 0; k < kEach; ++k) rows_[k] = SourceRow(a, slice.first_row + ((first_ + k) >> bits_));
  }

  /// Calls visit(lane, row, k), where the lane holds the row's entry k in this step.
  template <class Visit>
  WS_KERNEL void in_step(Index step, Visit visit) const {
    for (int k = 0; k < kEach; ++k)
      visit(first_ + k, rows_[k], (step << bits_) + ((first_ + k) & ((1 << bits_) - 1)));
  }

 private:
  static constexpr int kEach = kSliceLanes / Team::kWarpSize;

  int bits_;
  int first_;
  std::array<SourceRow, kEach> rows_;
};

/// Lays out the matrix's pattern.
Slicing slice(Queue& queue, const Csr& matrix);

/// None, unless the matrix is large and they are few.
Stencils find_stencils(Queue& queue, const Slicing& slicing);

}  // namespace warmsolve::solvers::WS_FIELD
