#include <numeric>
#include <vector>

#include "solvers/device/kernels.hpp"

namespace warmsolve::solvers::cpu {

void exclusive_scan(Queue& /*queue*/, Index* values, Count n) {
  std::exclusive_scan(values, values + n, values, Index{0});
}

/// Least-significant-digit radix sort, each thread placing its own part.
template <class Key>
void sort_pairs(Queue& queue, Buffer<Key>& keys, Buffer<Index>& values, int bits) {
  const int digit_bits = divide_up(bits, divide_up(bits, 11));
  const Count digits = Count{1} << digit_bits;
  const Count n = keys.size();
  const Count parts = std::clamp<Count>(n / kGrain, 1, omp_get_max_threads());
  Buffer<Key> sorted_keys(queue, n);
  Buffer<Index> sorted_values(queue, n);
  for (int shift = 0; shift < bits; shift += digit_bits) {
    std::vector<Index> places(parts * digits);
    const auto each_item = [&](auto visit) {
      const auto each_in_part = [&](Count part) {
        for (Count i = n * part / parts, end = n * (part + 1) / parts; i < end; ++i) {
          visit(i, places[part * digits + ((keys.data()[i] >> shift) & (digits - 1))]);
        }
      };
      for_each(queue, parts, each_in_part, n / parts);
    };
    each_item([](Count, Index& count) { ++count; });
    Index next = 0;
    for (Count digit = 0; digit < digits; ++digit) {
      for (Count part = 0; part < parts; ++part) {
        const Index count = std::exchange(places[part * digits + digit], next);
        next += count;
      }
    }
    each_item([&](Count i, Index& place) {
      sorted_keys.data()[place] = keys.data()[i];
      sorted_values.data()[place++] = values.data()[i];
    });
    keys.swap(sorted_keys);
    values.swap(sorted_values);
  }
}

template void sort_pairs(Queue&, Buffer<std::uint32_t>&, Buffer<Index>&, int);
template void sort_pairs(Queue&, Buffer<std::uint64_t>&, Buffer<Index>&, int);

}  // namespace warmsolve::solvers::cpu
