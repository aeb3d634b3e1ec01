#pragma once

// The product with tiles whose results are stored.

#include <array>
#include <cstdint>

#include "solvers/matrix/cuda/block_gather.cuh"
#include "solvers/matrix/cuda/tile_slice.cuh"

namespace warmsolve::solvers::WS_FIELD {

template <class Work>
struct ColumnsInPlanes {
  InterleavedColumns<Work> x;
  std::uint32_t tiles;

  template <int kColumns>
  __device__ std::array<Work, kColumns> row(std::uint32_t tile, int across) const {
    return x.template row<kColumns>(across * tiles + tile);
  }
};

template <int kColumns, class Value, class Gather, class Result>
__global__ void __launch_bounds__(kTileThreads, kColumns == 1 ? 5 : 4)
    tile_kernel(const __grid_constant__ PerColumn<const int*> gates, PackedView<Value> a, bool streaming,
                Gather x, TileProducts<Result> products) {
  walk_tiles<kColumns, Result>(
      a, streaming, x, [&] { return open_columns(gates); },
      [&](Index row, int place, int /*lanes*/, const auto& sums) {
        constexpr int kSums = sizeof(sums) / sizeof(sums[0][0]);
#pragma unroll
        for (int k = 0; k < kSums; ++k) {
          if (place == 0)
            products.values[Count{k} * products.tiles + row] =
                static_cast<Result>(sums[k % kTile][k / kTile]);
        }
      });
}

template <int kColumns, class Value, class Gather, class Result>
void launch_tiles(Queue& queue, const Packed& a, const PerColumn<const int*>& gates, const Gather& x,
                  TileProducts<Result> products) {
  constexpr auto kernel = tile_kernel<kColumns, Value, Gather, Result>;
  launch_now<kernel>(queue, resident_grid<kernel, kTileThreads>(queue, a.slices.size() * kWarp), gates,
                     a.view<Value>(), is_streamed(queue, a), x, products);
}

template <class Value, class Result, class Work>
void multiply_stored_tiles(Queue& queue, const Packed& a, std::span<const TileOperand<Work>> operands,
                           TileProducts<Result> products) {
  PerColumn<const int*> gates;
  SeparateColumns<Work> separate;
  separate.x.fill(operands[0].x);
  for (const TileOperand<Work>& operand : operands) {
    separate.x[gates.count] = operand.x;
    gates.add(operand.gate);
  }
  if (operands.size() == 1)
    return launch_tiles<1, Value>(queue, a, gates, OneColumn<Work>{operands[0].x}, products);
  auto* room = reinterpret_cast<std::byte*>(products.column(kWidestBlock).values);
  const ColumnsInPlanes<Work> x{interleave<kTile>(queue, gates, separate, a.columns, room),
                                static_cast<std::uint32_t>(a.columns / kTile)};
  launch_tiles<kWidestBlock, Value>(queue, a, gates, x, products);
}

}  // namespace warmsolve::solvers::WS_FIELD
