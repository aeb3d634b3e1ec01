#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "solvers/device/half.hpp"
#include "solvers/matrix/csr.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// Complex values are never stored in half precision.
enum class Precision { half, single, full };

/// That of Narrow or Scalar.
template <class Value>
inline constexpr Precision kPrecisionOf = sizeof(Value) < sizeof(Scalar) ? Precision::single
                                                                         : Precision::full;

template <class Value, class Work>
using Wider = std::conditional_t<(sizeof(Value) > sizeof(Work)), Value, Work>;

inline constexpr int kSliceLanes = 32;

/// Consecutive rows stored as `steps` groups of 32 entries. Each row takes 2^lane_bits neighbouring lanes, so
/// a slice holds 32 short rows or one long one, and uneven rows cost little padding.
struct alignas(16) Slice {
  Index first_step;
  Index first_row;
  Index first_high_step;  ///< In `high`, or -1 if every column of the slice fits its 16-bit offset.
  std::uint32_t shape;

  [[nodiscard]] WS_KERNEL Index steps() const { return static_cast<Index>(shape >> 3); }
  [[nodiscard]] WS_KERNEL int lane_bits() const { return static_cast<int>(shape & 7U); }
};

/// A lane's entries of neighbouring steps lie side by side, so that one wide load reads them: a slice is cut
/// into pieces of 4 steps (or as many as fill 16 bytes), then one of 2 and one of 1 as needed.
template <class T>
inline constexpr int kPiece = std::min<int>(4, 16 / sizeof(T));

/// Where an array of T keeps a lane's entry of a step, from the start of a slice of `steps` steps.
template <class T>
WS_KERNEL Count place_in_slice(Index steps, Index step, int lane) {
  int width = kPiece<T>;
  while ((step | (width - 1)) >= steps) width /= 2;
  return Count{step & -width} * kSliceLanes + lane * width + (step & (width - 1));
}

/// A GPU's lane takes this many steps at a time, into as many slots. The last slots of a slice are a piece of
/// 4 steps, one of 2 and one of 1, each empty if the slice lacks it.
inline constexpr int kBatch = 8;

/// Where a stencil keeps a lane's column of a step: by slots, in pieces of 4.
WS_KERNEL inline Count place_in_stencil(Index steps, Index step, int lane) {
  Index slot = step;
  if (step >= (steps & -4)) slot = (steps & -kBatch) + (step < (steps & -2) ? 4 + (step & 1) : 6);
  return Count{slot & -4} * kSliceLanes + lane * 4 + (slot & 3);
}

/// A large real matrix of full blocks, as in 3-D elasticity, has tiles of this height and width for entries.
/// One index then serves nine values, and each value of x that is read serves three rows.
inline constexpr int kTile = 3;
inline constexpr int kTileArea = kTile * kTile;

/// Where an array of T keeps a lane's k-th value of a step's tile, counting row by row.
template <class T>
WS_KERNEL Count place_in_tiles(Count step, int k, int lane) {
  return step * (kTileArea * kSliceLanes) + place_in_slice<T>(kTileArea, k, lane);
}

/// An entry of step s lies in column bases[s] + low (+ 65536 high). Padding is a zero in column bases[s].
/// Where entries are tiles, rows and columns count tiles, and `low` and `high` are not cut into pieces.
template <class Value>
struct PackedView {
  Index rows;
  Index slice_count;
  const Slice* slices;
  const Index* bases;
  const std::uint16_t* low;
  const std::uint16_t* high;
  const Value* values;
};

struct StencilView {
  const Index* first_batches;
  const Index* columns;

  [[nodiscard]] WS_KERNEL const Index* batch(Index number) const {
    return columns + Count{number} * (kBatch * kSliceLanes);
  }
};

/// Where rows repeat their neighbours' patterns, as on a structured grid, few slices differ in their columns
/// less their first row. These stencils stay in the cache, so a product reads little but the values. Every
/// slice then holds 32 rows. An empty slot has the first row's column.
struct Stencils {
  SharedBuffer<Index> first_batches;  ///< Of each slice's stencil in `columns`. Empty if there are none.
  SharedBuffer<Index> columns;

  explicit operator bool() const { return !first_batches.empty(); }
  [[nodiscard]] StencilView view() const { return {first_batches.data(), columns.data()}; }
};

/// The entries of a rank's rows that lie in other ranks' columns: see ranks/border.hpp.
struct Border {
  Pattern pattern;     ///< It has only the rows with such entries.
  Buffer<Index> rows;  ///< Which those are.
};

/// Rows that one warp would take too long over. Each keeps its first kCutLength entries. Its other pieces of
/// that length are packed as rows of their own after the matrix's, and their products are added to it.
struct Cuts {
  static constexpr Index kCutLength = 512;

  Buffer<Index> rows;
  Offsets pieces;  ///< Of each of those rows, beyond its first.
};

/// All of a packed matrix that depends only on its pattern. Copies share their arrays.
struct Slicing {
  Index rows = 0;
  Index columns = 0;
  Count entries = 0;  ///< Of the matrix that was given.
  int tile = 1;       ///< 1 or kTile.
  Pattern tiles;      ///< Where they were found in an ordinary matrix.
  SharedBuffer<Slice> slices;
  SharedBuffer<Index> bases;
  SharedBuffer<std::uint16_t> low;
  SharedBuffer<std::uint16_t> high;
  std::shared_ptr<const Border> border;  ///< Null on a single device. All else is without its columns.
  std::shared_ptr<const Cuts> cuts;      ///< Null for most matrices, and for all that have tiles.
  Stencils stencils;  ///< They stand in for `bases`, `low` and `high`, but not in a block on a GPU.

  /// The rows of entries that the slices hold.
  [[nodiscard]] Index sliced_rows() const { return rows / tile + (cuts ? cuts->pieces.total : 0); }
};

/// A matrix laid out for products (sliced ELL), which are bound by the bytes that they read.
struct Packed : Slicing {
  Precision precision = Precision::full;
  Buffer<std::byte> values;
  Buffer<Scalar> product;  ///< Scratch for tiles, cuts or ranks, so one queue at a time may multiply.
  mutable Buffer<std::byte> block_scratch;
  Buffer<Scalar> border_values;
  Buffer<Scalar> ghosts;  ///< Scratch for their part of x.

  [[nodiscard]] const Slicing& slicing() const { return *this; }
  /// Padding included.
  [[nodiscard]] Count stored_values() const { return low.size() * tile * tile; }
  /// What a product reads.
  [[nodiscard]] Count bytes(bool in_block = false) const {
    const Count of_columns = stencils && !(kOnGpu && in_block)
                                 ? stencils.first_batches.bytes() + stencils.columns.bytes()
                                 : bases.bytes() + low.bytes() + high.bytes();
    return slices.bytes() + of_columns + values.bytes() + border_values.bytes();
  }

  template <class Value>
  [[nodiscard]] PackedView<Value> view() const {
    return {sliced_rows(),
            static_cast<Index>(slices.size()),
            slices.data(),
            bases.data(),
            low.data(),
            high.data(),
            reinterpret_cast<const Value*>(values.data())};
  }
};

/// Entry (i, j) is packed as factor * rows[i] * a_ij * columns[j]; without the arrays, as it is.
struct Scaling {
  const double* rows = nullptr;
  const double* columns = nullptr;
  double factor = 1;
};

/// Whether pack() cuts this pattern's own blocks into tiles. It also finds them in an ordinary square matrix.
bool has_tiles(const Queue& queue, const Pattern& pattern);

/// Blocks are spread out into tiles, or into ordinary rows and columns. `slicing` comes empty or from a
/// matrix with the same pattern, and leaves as the result's.
Packed pack(Queue& queue, const Csr& matrix, Precision precision, Scaling scaling, Slicing& slicing);

inline Packed pack(Queue& queue, const Csr& matrix, Precision precision, Scaling scaling = {}) {
  Slicing slicing;
  return pack(queue, matrix, precision, scaling, slicing);
}

/// One matrix above another of the same precision and tile, and without cuts, so that one kernel multiplies a
/// vector by both. Zero rows between them bring the bottom one to the start of a slice.
Packed stack(Queue& queue, const Packed& top, const Packed& bottom);

/// Scratch for the products with a block of columns, or null where there is no room. The first product that
/// is not being recorded allocates it.
std::byte* block_scratch(Queue& queue, const Packed& matrix, Count bytes);

/// Rounds single-precision values to half precision, unless they are complex or one would overflow.
void narrow_to_half(Queue& queue, Packed& matrix);

}  // namespace warmsolve::solvers::WS_FIELD
