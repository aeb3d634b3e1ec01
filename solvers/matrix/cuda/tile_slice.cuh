#pragma once

// A warp takes a slice of tiles at a time, and each lane sums three rows for every column.

#include <array>
#include <cstdint>

#include "solvers/matrix/cuda/batch.cuh"

namespace warmsolve::solvers::WS_FIELD {

inline constexpr int kTileThreads = 128;

/// A lane's tile, in registers as it was loaded. Past the slice's end it is zero.
template <class Value>
struct Tile {
  static constexpr int kSize = sizeof(Value);
  std::uint32_t words[divide_up(kTileArea * kSize, 4)];
  std::uint32_t base;
  std::uint32_t low;
  std::uint32_t high;

  __device__ void load(const PackedView<Value>& a, const MatrixReader& reader, const Slice& slice,
                       Index step) {
    const int lane = threadIdx.x % kWarp;
    const bool wanted = step < slice.steps();
    const Count at = slice.first_step + step;
    *this = {};
    reader.load_if<4>(wanted, &base, a.bases + at);
    reader.load_if<2>(wanted, &low, a.low + at * kWarp + lane);
    reader.load_if<2>(wanted && slice.first_high_step >= 0, &high,
                      a.high + Count{slice.first_high_step + step} * kWarp + lane);
#pragma unroll
    for (int k = 0; k < kTileArea - 1; k += kPiece<Value>)
      reader.load_if<kPiece<Value> * kSize>(wanted, words + k * kSize / 4,
                                            a.values + place_in_tiles<Value>(at, k, lane));
    reader.load_if<kSize>(wanted, words + (kTileArea - 1) * kSize / 4,
                          a.values + place_in_tiles<Value>(at, kTileArea - 1, lane));
  }

  __device__ std::uint32_t column() const {
    return base + low + (high << 16);
  }
  __device__ Value operator[](int k) const {
    return value_in_words<Value>(words, k);
  }
};

template <class Work>
struct OneColumn {
  const Work* x;

  template <int kColumns>
  __device__ std::array<Work, 1> row(std::uint32_t tile, int across) const {
    return {(x + tile * kTile)[across]};
  }
};

/// `tiles` comes with the slice's first steps, and leaves with those of the next.
template <int kColumns, class Sum, class Value, int kSteps, class Gather, class Take>
__device__ void multiply_tile_slice(const PackedView<Value>& a, const MatrixReader& reader, Slice slice,
                                    Slice next, Tile<Value> (&tiles)[kSteps], const Gather& x, Take take) {
  constexpr bool kAhead = sizeof(Sum) == 4;  // Whether the next steps are loaded before these are used.
  Sum sums[kTile][kColumns]{};
  for (Index step = kSteps;; step += kSteps) {
    const bool ends = step >= slice.steps();
    Slice upcoming = slice;
    if (ends) upcoming = next;
#pragma unroll
    for (int j = 0; j < kSteps; ++j) {
      const Tile<Value> tile = tiles[j];
      if (kAhead) tiles[j].load(a, reader, upcoming, (ends ? 0 : step) + j);
#pragma unroll
      for (int across = 0; across < kTile; ++across) {
        const auto row = x.template row<kColumns>(tile.column(), across);
#pragma unroll
        for (int k = 0; k < kTile * kColumns; ++k)
          sums[k % kTile][k / kTile] += static_cast<Sum>(tile[k % kTile * kTile + across]) * row[k / kTile];
      }
    }
#pragma unroll
    for (int j = 0; !kAhead && j < kSteps; ++j) tiles[j].load(a, reader, upcoming, (ends ? 0 : step) + j);
    if (ends) break;
  }
  const int lane = threadIdx.x % kWarp;
  const int lanes = 1 << slice.lane_bits();
  for (int distance = lanes >> 1; distance > 0; distance >>= 1) {
#pragma unroll
    for (int k = 0; k < kTile * kColumns; ++k)
      sums[k % kTile][k / kTile] += exchange_lanes(sums[k % kTile][k / kTile], distance);
  }
  const Index row = slice.first_row + (lane >> slice.lane_bits());
  if (row < a.rows) take(row, lane & (lanes - 1), lanes, sums);
}

/// The whole of a kernel's walk. `open()` gives a bit for each column whose gate is open. Every lane of a row
/// of tiles calls take(row, its place among those lanes, their number, sums).
template <int kColumns, class Result, class Value, class Gather, class Open, class Take>
__device__ void walk_tiles(const PackedView<Value>& a, bool streaming, const Gather& x, Open open,
                           Take take) {
  using Sum = Wider<Value, Result>;
  // As many steps are in flight as the registers hold beside the sums.
  constexpr int kSteps = (kColumns == 1 ? 2 : 1) * (sizeof(Value) == 2 && sizeof(Sum) == 4 ? 2 : 1);
  const auto warps = static_cast<Index>(gridDim.x * (kTileThreads / kWarp));
  const MatrixReader reader(streaming);
  allow_next_kernel();
  Index s = warp_index();
  Slice slice = load_slice(a, s);
  Tile<Value> tiles[kSteps];
#pragma unroll
  for (int j = 0; j < kSteps; ++j) tiles[j].load(a, reader, slice, j);
  await_previous_kernel();
  constexpr int kHalf = divide_up(kColumns, 2);
  for (const unsigned columns = open(); columns != 0 && s < a.slice_count; s += warps) {
    const Slice next = load_slice(a, s + warps);
    if (kColumns == 1 || columns >> kHalf != 0) {
      multiply_tile_slice<kColumns, Sum>(a, reader, slice, next, tiles, x, take);
    } else {
      multiply_tile_slice<kHalf, Sum>(a, reader, slice, next, tiles, x, take);
    }
    slice = next;
  }
}

}  // namespace warmsolve::solvers::WS_FIELD
