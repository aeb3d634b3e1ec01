#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "solvers/device/kernels.hpp"

namespace warmsolve::solvers::cuda {
namespace {

/// CUB's calling convention: once to learn the work space, and once to run.
template <class Call>
void with_work_space(Queue& queue, const char* action, Call call) {
  std::size_t bytes = 0;
  check(call(nullptr, bytes), action);
  const Buffer<std::byte> space(queue, static_cast<Count>(bytes));
  check(call(space.data(), bytes), action);
}

}  // namespace

void exclusive_scan(Queue& queue, Index* values, Count n) {
  with_work_space(queue, "scanning", [&](void* space, std::size_t& bytes) {
    return cub::DeviceScan::ExclusiveSum(space, bytes, values, values, static_cast<int>(n),
                                         queue.native().stream);
  });
}

template <class Key>
void sort_pairs(Queue& queue, Buffer<Key>& keys, Buffer<Index>& values, int bits) {
  if (keys.empty()) return;
  Buffer<Key> other_keys(queue, keys.size());
  Buffer<Index> other_values(queue, keys.size());
  cub::DoubleBuffer<Key> key_pair(keys.data(), other_keys.data());
  cub::DoubleBuffer<Index> value_pair(values.data(), other_values.data());
  with_work_space(queue, "sorting", [&](void* space, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(space, bytes, key_pair, value_pair, static_cast<int>(keys.size()),
                                           0, bits, queue.native().stream);
  });
  if (key_pair.selector != 0) keys.swap(other_keys);
  if (value_pair.selector != 0) values.swap(other_values);
}

template void sort_pairs(Queue&, Buffer<std::uint32_t>&, Buffer<Index>&, int);
template void sort_pairs(Queue&, Buffer<std::uint64_t>&, Buffer<Index>&, int);

}  // namespace warmsolve::solvers::cuda
