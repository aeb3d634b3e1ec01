// Finds the slices that repeat one another's columns.

#include "solvers/matrix/packed_rows.hpp"

namespace warmsolve::solvers::WS_FIELD {
namespace {

/// A slice's columns less its first row.
struct RelativeColumns {
  const Slice* slices;
  const Index* bases;
  const std::uint16_t* low;
  const std::uint16_t* high;

  [[nodiscard]] WS_KERNEL Index at(const Slice& slice, Index step, int lane) const {
    const Count place = place_in_slice<std::uint16_t>(slice.steps(), step, lane);
    Index offset = low[Count{slice.first_step} * kSliceLanes + place];
    if (slice.first_high_step >= 0)
      offset += Index{high[Count{slice.first_high_step} * kSliceLanes + place]} << 16;
    return bases[slice.first_step + step] + offset - slice.first_row;
  }

  /// visit(step, lane, column) for this thread's share of the slice.
  template <class Visit>
  WS_KERNEL void each(const Slice& slice, const Team& team, Visit visit) const {
    for (Index step = 0; step < slice.steps(); ++step) {
      for (int lane = team.lane; lane < kSliceLanes; lane += team.size)
        visit(step, lane, at(slice, step, lane));
    }
  }
};

/// For each slice, the first that has its hash, if their columns are equal; and otherwise itself.
Buffer<Index> find_twins(Queue& queue, RelativeColumns columns, Count slices) {
  constexpr Index kHashes = 1 << 16;
  const auto first_of_hash = filled<Index>(queue, kHashes, kNoColumn);
  Buffer<Index> hashes_then_twins(queue, slices);
  Index* first = first_of_hash.data();
  Index* found = hashes_then_twins.data();
  for_each_team(queue, slices, {kSliceLanes}, [=] WS_KERNEL(Index s, const Team& team) {
    std::uint32_t sum = 0;
    columns.each(Slice{columns.slices[s]}, team, [&](std::uint32_t step, int lane, Index column) {
      sum += scramble((step * kSliceLanes + lane) * 0x9e3779b1U + column);
    });
    const auto hash = static_cast<Index>(team.combine<Add>(sum) % kHashes);
    if (team.lane != 0) return;
    found[s] = hash;
    if (s < atomic_load(first + hash)) atomic_min(first + hash, s);
  });
  for_each_team(queue, slices, {kSliceLanes}, [=] WS_KERNEL(Index s, const Team& team) {
    const Index twin = first[found[s]];
    const Slice own = columns.slices[s];
    const Slice other = columns.slices[twin];
    Index differs = own.shape != other.shape ? 1 : 0;
    if (differs == 0) {
      columns.each(own, team, [&](Index step, int lane, Index column) {
        if (column != columns.at(other, step, lane)) differs = 1;
      });
    }
    differs = team.combine<Largest>(differs);
    if (team.lane == 0) found[s] = differs == 0 ? twin : s;
  });
  return hashes_then_twins;
}

}  // namespace

Stencils find_stencils(Queue& queue, const Slicing& slicing) {
  constexpr Count kLeastEntries = 1 << 20;  // Fewer offsets stay in the cache anyway.
  constexpr Count kLeastSaving = 4;
  const Count count = slicing.slices.size();
  if (slicing.low.size() < kLeastEntries || slicing.rows != slicing.columns || slicing.tile > 1 ||
      slicing.cuts || count != divide_up(slicing.rows, kSliceLanes)) {
    return {};
  }
  const RelativeColumns columns{slicing.slices.data(), slicing.bases.data(), slicing.low.data(),
                                slicing.high.data()};
  const Buffer<Index> twins = find_twins(queue, columns, count);
  const Offsets batches = offsets_of(queue, count, [=, twin = twins.data()] WS_KERNEL(Index s) -> Index {
    return twin[s] == s ? divide_up(columns.slices[s].steps(), kBatch) : 0;
  });
  const Count size = Count{batches.total} * kBatch * kSliceLanes;
  if (size * static_cast<Count>(sizeof(Index)) * kLeastSaving > slicing.low.bytes()) return {};

  Stencils stencils{Buffer<Index>(queue, count), filled<Index>(queue, size, 0)};
  for_each_team(
      queue, count, {kSliceLanes},
      [=, twin = twins.data(), starts = batches.starts.data(), first = stencils.first_batches.data(),
       all = stencils.columns.data()] WS_KERNEL(Index s, const Team& team) {
        if (team.lane == 0) first[s] = starts[twin[s]];
        if (twin[s] != s) return;
        const Slice slice = columns.slices[s];
        Index* stencil = all + Count{starts[s]} * kBatch * kSliceLanes;
        columns.each(slice, team, [&](Index step, int lane, Index column) {
          stencil[place_in_stencil(slice.steps(), step, lane)] = column;
        });
      });
  return stencils;
}

}  // namespace warmsolve::solvers::WS_FIELD
