#pragma once

#include <cstdint>

#include "solvers/device/kernels.hpp"

namespace warmsolve::solvers::WS_DEVICE {

/// Items sorted into groups: group g is members[offsets[g]] ... members[offsets[g + 1] - 1], ascending.
struct Groups {
  Buffer<Index> offsets;
  Buffer<Index> members;
};

/// `group[i]` is item i's group, or negative for none.
inline Groups sort_into_groups(Queue& queue, const Index* group, Index items, Index groups) {
  Buffer<std::uint32_t> keys(queue, items);
  auto members = tabulate<Index>(queue, items, [=, keys = keys.data()] WS_KERNEL(Index i) {
    keys[i] = group[i] < 0 ? groups : group[i];
    return i;
  });
  sort_pairs(queue, keys, members, bits_below(Count{groups} + 1));
  auto offsets = tabulate<Index>(queue, Count{groups} + 1, [=, keys = keys.data()] WS_KERNEL(Index g) {
    return lower_bound(keys, 0, items, g);
  });
  return {std::move(offsets), std::move(members)};
}

/// The inverse of a permutation.
inline Buffer<Index> invert_order(Queue& queue, const Buffer<Index>& order) {
  Buffer<Index> places(queue, order.size());
  for_each(queue, order.size(),
           [order = order.data(), places = places.data()] WS_KERNEL(Index k) { places[order[k]] = k; });
  return places;
}

}  // namespace warmsolve::solvers::WS_DEVICE
