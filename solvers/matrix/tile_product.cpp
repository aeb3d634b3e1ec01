#include "solvers/matrix/tile_product.hpp"

#ifdef __CUDACC__
#include "solvers/matrix/cuda/tile_product.cuh"
#else
#include "solvers/matrix/cpu/tile_product.hpp"
#endif

namespace warmsolve::solvers::WS_FIELD {

template <class Result, class Work>
TileProducts<Result> multiply_tiles(Queue& queue, const Packed& a,
                                    std::span<const TileOperand<Work>> operands) {
  // A GPU reads a block's x from an interleaved copy, which follows the results.
  const Count results = Count{kWidestBlock} * a.rows;
  const Count values = results + (kOnGpu ? Count{kWidestBlock} * a.columns : 0);
  auto* room = reinterpret_cast<Result*>(
      operands.size() > 1 ? block_scratch(queue, a, values * static_cast<Count>(sizeof(Result))) : nullptr);
  if (room == nullptr) operands = operands.first(1);
  const TileProducts<Result> products{room != nullptr ? room : reinterpret_cast<Result*>(a.product.data()),
                                      a.rows / kTile, static_cast<int>(operands.size())};
  auto* multiply = a.precision == Precision::full     ? multiply_stored_tiles<double, Result, Work>
                   : a.precision == Precision::single ? multiply_stored_tiles<float, Result, Work>
                                                      : multiply_stored_tiles<Half, Result, Work>;
  multiply(queue, a, operands, products);
  return products;
}

template TileProducts<float> multiply_tiles(Queue&, const Packed&, std::span<const TileOperand<float>>);
template TileProducts<double> multiply_tiles(Queue&, const Packed&, std::span<const TileOperand<float>>);
template TileProducts<double> multiply_tiles(Queue&, const Packed&, std::span<const TileOperand<double>>);

}  // namespace warmsolve::solvers::WS_FIELD
