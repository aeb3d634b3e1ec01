#pragma once

// The pattern of a matrix whose rows are unions of lists of columns: the symbolic half of every product.

#include <bit>

#include "solvers/input.hpp"
#include "solvers/matrix/csr.hpp"
#include "solvers/text.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// The distinct columns of one row: a hash table in a team's scratch, and a list of what it holds.
class ColumnSet {
 public:
  /// The scratch for up to `capacity` columns, a power of two.
  static Count scratch_for(Index capacity) { return Count{3} * capacity + 1; }

  WS_KERNEL ColumnSet(const Team& team, Index capacity)
      : capacity_(capacity), table_(team.scratch), list_(table_ + 2 * capacity), count_(list_ + capacity) {
    for (Index slot = team.lane; slot < 2 * capacity; slot += team.size) table_[slot] = kFree;
    if (team.lane == 0) *count_ = 0;
    team.sync();
  }

  /// Any lane may call it at any time. Past the capacity it does nothing.
  WS_KERNEL void insert(Index column) const {
    for (auto slot = static_cast<std::uint32_t>(column) * 0x9e3779b1U >> 4;; ++slot) {
      Index* word = table_ + (slot & (2 * capacity_ - 1));
      Index seen = Team::peek(word);
      if (seen == column || overflowed()) return;
      if (seen == kFree) seen = Team::exchange_if(word, kFree, column);
      if (seen == column) return;
      if (seen != kFree) continue;
      const Index place = Team::increment(count_);
      if (place < capacity_) list_[place] = column;
      return;
    }
  }

  [[nodiscard]] WS_KERNEL bool overflowed() const { return size() > capacity_; }
  [[nodiscard]] WS_KERNEL Index size() const { return Team::peek(count_); }

  /// Writes the columns in ascending order, once the team has synchronised.
  WS_KERNEL void write_sorted(const Team& team, Index* sorted) const {
    const Index length = size();
    if (length > 8 * team.size) {
      team.sort(list_, length);
      for (Index k = team.lane; k < length; k += team.size) sorted[k] = list_[k];
      return;
    }
    for (Index k = team.lane; k < length; k += team.size) {
      const Index column = list_[k];
      Index place = 0;
      for (Index other = 0; other < length; ++other) place += list_[other] < column;
      sorted[place] = column;
    }
  }

 private:
  static constexpr Index kFree = -1;

  Index capacity_;
  Index* table_;
  Index* list_;
  Index* count_;
};

/// Rows that overflow one tier's sets are done again in the next, so memory follows the rows' real lengths.
struct SetTier {
  static constexpr int kGrowth = 4;

  int lanes;
  Index capacity;

  /// Its rows are few, and its scratch lets few teams run at once, so the rows are listed first.
  [[nodiscard]] bool is_sparse() const { return capacity > kLongRow; }
  [[nodiscard]] SetTier next() const {
    return {capacity < 256 ? 32 : capacity <= kLongRow ? 256 : kMostLanes, capacity * kGrowth};
  }
};

/// body(row, team) for each row that the tier takes. `team` has the giants.
template <class Takes, class Body>
void for_each_in_tier(Queue& queue, Index rows, SetTier tier, TeamShape team, Takes takes, Body body) {
  const Buffer<Index> listed = tier.is_sparse() ? places_where(queue, rows, takes) : Buffer<Index>();
  if (tier.is_sparse()) team = {};
  team.lanes = tier.lanes;
  team.scratch = ColumnSet::scratch_for(tier.capacity);
  for_each_team(queue, tier.is_sparse() ? listed.size() : rows, team,
                [=, listed = listed.data()] WS_KERNEL(Index k, const Team& lanes) {
                  if (listed != nullptr || takes(k)) body(listed != nullptr ? listed[k] : k, lanes);
                });
}

/// Sets the offsets and indices of `result`, which comes with its dimensions.
/// visit(row, team, set) inserts the row's columns, its lanes sharing the work. `shape` suits that work.
template <class Visit>
void unite_columns(Queue& queue, Pattern& result, TeamShape shape, double expected_length, Visit visit) {
  const SetTier first_tier{shape.lanes, std::max(2 * shape.lanes, lanes_for(2 * expected_length, 256))};
  // Most rows fit the first tier, and are kept from its count. The others are formed again once they have a
  // place.
  const Index kept_length = first_tier.capacity;
  const Buffer<Index> kept_rows(queue, Count{result.rows} * kept_length);
  const Buffer<Index> row_lengths(queue, result.rows);
  Index* kept = kept_rows.data();
  Index* lengths = row_lengths.data();
  SetTier last_tier = first_tier;
  Sums<2> unfinished_and_entries{};
  for (;; last_tier = last_tier.next()) {
    const bool first = last_tier.capacity == kept_length;
    const auto is_open = [=] WS_KERNEL(Index i) -> bool { return first || lengths[i] < 0; };
    for_each_in_tier(queue, result.rows, last_tier, shape, is_open, [=] WS_KERNEL(Count i, const Team& team) {
      const ColumnSet set(team, last_tier.capacity);
      visit(i, team, set);
      team.sync();
      if (team.lane == 0) lengths[i] = set.overflowed() ? -1 : set.size();
      if (first && !set.overflowed()) set.write_sorted(team, kept + i * kept_length);
    });
    unfinished_and_entries = total_here<Sums<2>>(queue, result.rows, [=] WS_KERNEL(Index i) {
      return Sums<2>{lengths[i] < 0 ? 1.0 : 0.0, static_cast<double>(lengths[i])};
    });
    if (unfinished_and_entries[0] == 0) break;
  }
  const auto entries = static_cast<Count>(unfinished_and_entries[1]);
  if (entries > kMaxEntries) {
    throw Error(Fault::too_large,
                text("a product would have ", entries, " entries; the limit is ", kMaxEntries));
  }

  result.offsets = offsets_of(queue, result.rows, [=] WS_KERNEL(Index i) { return lengths[i]; }).starts;
  result.indices = Buffer<Index>(queue, entries);
  const Index* offsets = result.offsets.data();
  Index* indices = result.indices.data();
  for_each_team(queue, result.rows, result.row_team(), [=] WS_KERNEL(Count i, const Team& team) {
    const Index length = lengths[i] <= kept_length ? lengths[i] : 0;
    for (Index k = team.lane; k < length; k += team.size) indices[offsets[i] + k] = kept[i * kept_length + k];
  });
  for (SetTier tier = first_tier.next(); tier.capacity <= last_tier.capacity; tier = tier.next()) {
    const auto fits = [=] WS_KERNEL(Index i) -> bool {
      return lengths[i] > tier.capacity / SetTier::kGrowth && lengths[i] <= tier.capacity;
    };
    for_each_in_tier(queue, result.rows, tier, shape, fits, [=] WS_KERNEL(Index i, const Team& team) {
      const ColumnSet set(team, tier.capacity);
      visit(i, team, set);
      team.sync();
      set.write_sorted(team, indices + offsets[i]);
    });
  }
  if (last_tier.capacity > kLongRow) measure_rows(queue, result);
}

}  // namespace warmsolve::solvers::WS_FIELD
