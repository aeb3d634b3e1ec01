#pragma once

// The vocabulary that algorithms are written in. Each device supplies:
//
//   for_each(queue, n, body)                  body(i) for each i < n, in any order
//   reduce_here<Totals>(queue, n, body, finish)
//                                             the same, where body(i) returns Totals; then finish(total),
//                                             once, on the device. The order of the additions is fixed.
//   for_each_team(queue, n, shape, body)      body(i, team), where a Team's lanes share the item's work
//   for_each_in_order(queue, n, lanes, try)   try(i, team, cursor) until it returns true. It may wait for
//                                             what earlier items announce. `cursor` starts at 0.
//   exclusive_scan(queue, values, n)          in place
//   sort_pairs(queue, keys, values, bits)     stable, by the keys' low bits
//   atomic_min, atomic_load, atomic_store     on integers only, so that results stay repeatable
//
// Bodies are WS_KERNEL lambdas that capture pointers and numbers by value. The first three can be
// recorded, teams only without scratch, and can run in lockstep.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>

#include "solvers/device/buffer.hpp"
#include "solvers/device/collective.hpp"
#include "solvers/device/event.hpp"
#include "solvers/device/totals.hpp"

namespace warmsolve::solvers::WS_DEVICE {

inline constexpr int kMostLanes = 1024;

struct TeamShape {
  int lanes = 1;      ///< A power of two up to kMostLanes. Only a wish: the CPU's teams have one lane.
  Count scratch = 0;  ///< The number of Index words in Team::scratch.
  /// A few items, in ascending order and in device memory, that get kMostLanes instead.
  const Index* giants = nullptr;
  Index giant_count = 0;
};

/// The first place in [begin, end) whose value is not below `key`.
template <class T, class Key>
WS_KERNEL Index lower_bound(const T* sorted, Index begin, Index end, Key key) {
  while (begin < end) {
    const Index middle = begin + (end - begin) / 2;
    if (static_cast<Key>(sorted[middle]) < key) {
      begin = middle + 1;
    } else {
      end = middle;
    }
  }
  return begin;
}

}  // namespace warmsolve::solvers::WS_DEVICE

#ifdef __CUDACC__
#include "solvers/device/cuda/in_order.cuh"
#include "solvers/device/cuda/kernels.cuh"
#include "solvers/device/cuda/team.cuh"
#else
#include "solvers/device/cpu/kernels.hpp"
#endif

namespace warmsolve::solvers::WS_DEVICE {

void exclusive_scan(Queue& queue, Index* values, Count n);

/// Key is std::uint32_t or std::uint64_t.
template <class Key>
void sort_pairs(Queue& queue, Buffer<Key>& keys, Buffer<Index>& values, int bits);

/// The number of bits that values below `limit` need.
inline int bits_below(Count limit) {
  return std::max(
      1, static_cast<int>(std::bit_width(static_cast<std::uint64_t>(std::max<Count>(limit, 1) - 1))));
}

/// The lanes for a team that shares about `work` steps.
inline int lanes_for(double work, int most = 32) {
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::clamp<double>(work, 1, most))));
}

template <class Body>
void once(Queue& queue, Body body) {
  for_each(queue, 1, [=] WS_KERNEL(Count) { body(); });
}

/// Waits for a value in device memory.
template <class T>
T read(Queue& queue, const T* value) {
  once(queue, [=, mailbox = queue.mailbox<T>()] WS_KERNEL() { *mailbox = *value; });
  return queue.collect<T>();
}

template <class T>
struct ToOutbox {
  T* outbox;

  WS_KERNEL void operator()(const T& total) const { *outbox = total; }
};

/// A reduction that the host waits for, of this rank's items.
template <class T, class Body>
T total_here(Queue& queue, Count n, Body body, Count cost = 1) {
  reduce_here<T>(queue, n, body, ToOutbox<T>{queue.outbox<T>()}, cost);
  queue.wait();
  return *queue.outbox<T>();
}

/// The same of all ranks' items.
template <class T, class Body>
T total(Queue& queue, Count n, Body body, Count cost = 1) {
  return over_ranks(queue, total_here<T>(queue, n, body, cost));
}

template <class T, class Finish>
struct Finishing {
  Finish finish;
  T total;

  WS_KERNEL void operator()(Count /*only*/) const { finish(total); }
};

/// As reduce_here(), over the items of all ranks. Those have kernels of their own, since even a branch before
/// the finish would slow a short iteration on one device.
template <class T, class Body, class Finish>
void reduce(Queue& queue, Count n, Body body, Finish finish, Count cost = 1) {
  if (queue.comm() == nullptr) return reduce_here<T>(queue, n, body, finish, cost);
  for_each(queue, 1, Finishing<T, Finish>{finish, total<T>(queue, n, unjoined(body), cost)});
}

/// reduce(); or for_each(), without the finish, where T is NoTotals.
template <class T, class Body, class Finish>
void for_each_or_reduce(Queue& queue, Count n, Body body, Finish finish) {
  if constexpr (std::is_same_v<T, NoTotals>) {
    for_each(queue, n, body);
  } else {
    reduce<T>(queue, n, body, finish);
  }
}

template <class Body>
double sum(Queue& queue, Count n, Body body) {
  return total<Sums<1>>(queue, n,
                        [=] WS_KERNEL(Count i) { return Sums<1>{static_cast<double>(body(i))}; })[0];
}

/// The result counts through the items of all ranks.
template <class Predicate>
std::optional<Count> find_first(Queue& queue, Count n, Predicate holds) {
  using Least = Totals<1, Smallest>;
  const Count before = sum_before(queue, n);
  const double first = total<Least>(queue, n, [=] WS_KERNEL(Count i) {
    return holds(i) ? Least{static_cast<double>(before + i)} : Least::neutral();
  })[0];
  return std::isfinite(first) ? std::optional(static_cast<Count>(first)) : std::nullopt;
}

template <class T>
double norm(Queue& queue, const T* x, Count n) {
  return root(total<Squares>(queue, n, [=] WS_KERNEL(Count i) { return square(x[i]); }));
}

/// The array of body(0) ... body(n - 1).
template <class T, class Body>
Buffer<T> tabulate(Queue& queue, Count n, Body body) {
  Buffer<T> values(queue, n);
  for_each(queue, n, [=, values = values.data()] WS_KERNEL(Count i) { values[i] = static_cast<T>(body(i)); });
  return values;
}

template <class T>
Buffer<T> filled(Queue& queue, Count n, T value) {
  return tabulate<T>(queue, n, [=] WS_KERNEL(Count) { return value; });
}

template <class To, class From>
Buffer<To> converted(Queue& queue, const Buffer<From>& from) {
  return tabulate<To>(queue, from.size(), [values = from.data()] WS_KERNEL(Count i) { return values[i]; });
}

struct Offsets {
  Buffer<Index> starts;  ///< One more than there are items.
  Index total;
};

/// The running totals of size(0) ... size(n - 1), which must fit an Index. The host waits for them.
/// `cost` is the number of simple steps in one call of size.
template <class Size>
Offsets offsets_of(Queue& queue, Count n, Size size, Count cost = 1) {
  Buffer<Index> offsets(queue, n + 1);
  Index* starts = offsets.data();
  constexpr int kLanes = kMostLanes;
  if (n > kLanes && n * cost > Count{16} * kLanes) {
    for_each(
        queue, n + 1, [=] WS_KERNEL(Count i) { starts[i] = i < n ? static_cast<Index>(size(i)) : 0; }, cost);
    exclusive_scan(queue, starts, n + 1);
    return {std::move(offsets), read(queue, starts + n)};
  }
  // Set-up on small levels is bound by launches, so one team does in one kernel what takes four above.
  for_each_team(queue, 1, {kLanes, Count{2} * kLanes},
                [=, total = queue.mailbox<Index>()] WS_KERNEL(Count, const Team& team) {
                  for (Count i = team.lane; i < n; i += team.size) starts[i] = size(i);
                  team.sync();
                  const Count begin = n * team.lane / team.size;
                  const Count end = n * (team.lane + 1) / team.size;
                  Index through = 0;
                  for (Count i = begin; i < end; ++i) through += starts[i];
                  for (int distance = 1, half = 0; distance < team.size; distance *= 2, half ^= kLanes) {
                    team.scratch[half + team.lane] = through;
                    team.sync();
                    if (team.lane >= distance) through += team.scratch[half + team.lane - distance];
                  }
                  if (team.lane == team.size - 1) *total = starts[n] = through;
                  for (Count i = end - 1; i >= begin; --i) starts[i] = through -= starts[i];
                });
  return {std::move(offsets), queue.collect<Index>()};
}

/// The places, in ascending order, at which holds(place) is true.
template <class Predicate>
Buffer<Index> places_where(Queue& queue, Count count, Predicate holds) {
  const Offsets before = offsets_of(queue, count, holds);
  Buffer<Index> places(queue, before.total);
  for_each(queue, count, [before = before.starts.data(), places = places.data()] WS_KERNEL(Index k) {
    if (before[k + 1] > before[k]) places[before[k]] = k;
  });
  return places;
}

/// A pseudo-random permutation of the numbers below 2^30.
WS_KERNEL inline std::uint32_t scramble(std::uint32_t value) {
  constexpr std::uint32_t kMask = (1U << 30) - 1;
  value = ((value ^ (value >> 15)) * 0x2c1b3c6dU + 0x1234567U) & kMask;
  value = ((value ^ (value >> 13)) * 0x297a2d39U) & kMask;
  return value ^ (value >> 16);
}

/// Repeatable noise in [-1, 1).
WS_KERNEL inline double noise(Index i) {
  return scramble(i) * 0x1p-29 - 1;
}

}  // namespace warmsolve::solvers::WS_DEVICE
