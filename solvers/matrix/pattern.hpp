#pragma once

// The pattern of a matrix whose rows are unions of lists of columns: the symbolic half of every product.

#include <bit>

#include "solvers/input.hpp"
#include "solvers/matrix/csr.hpp"
#include "solvers/text.hpp"

namespace warmsolve::solvers::WS_DEVICE {

/// The distinct columns of one row: a hash table in a team's scratch, and a list of what it holds.
class ColumnSet {
 public:
  /// The scratch for up to `capacity` columns, a power of two that is at least twice the team's size.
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
      if (seen == kFree) {
        if (overflowed()) return;
        seen = Team::exchange_if(word, kFree, column);
      }
      if (seen == column) return;
      if (seen != kFree) continue;
      const Index place = Team::increment(count_);
      if (place < capacity_) list_[place] = column;
      return;
    }
  }

  [[nodiscard]] WS_KERNEL bool overflowed() const { return size() > capacity_; }
  [[nodiscard]] WS_KERNEL Index size() const { return Team::peek(count_); }
  [[nodiscard]] WS_KERNEL Index* list() const { return list_; }

 private:
  static constexpr Index kFree = -1;

  Index capacity_;
  Index* table_;
  Index* list_;
  Index* count_;
};

/// Rows that overflow one tier's sets are done again in the next, so memory follows the rows' real lengths.
struct SetTier {
  int lanes;
  Index capacity;
  Index previous_capacity = -1;

  [[nodiscard]] TeamShape shape() const { return {lanes, ColumnSet::scratch_for(capacity)}; }
  [[nodiscard]] SetTier next() const { return {capacity < 256 ? 32 : 256, capacity * 4, capacity}; }
};

/// Sets the offsets and indices of `result`, which comes with its dimensions, and allocates its values.
/// visit(row, team, set) inserts the row's columns, its lanes sharing the work.
template <class Visit>
void unite_columns(Queue& queue, Csr& result, int lanes, double expected_length, Visit visit) {
  const SetTier first_tier{lanes, std::max(2 * lanes, lanes_for(knob("CAP", 2) * expected_length, 256))};
  const auto row_lengths = filled<Index>(queue, result.rows, -1);
  Index* lengths = row_lengths.data();
  SetTier last_tier = first_tier;
  Sums<2> unfinished_and_entries{};
  for (;; last_tier = last_tier.next()) {
    for_each_team(queue, result.rows, last_tier.shape(), [=] WS_KERNEL(Index i, const Team& team) {
      if (lengths[i] >= 0) return;
      const ColumnSet set(team, last_tier.capacity);
      visit(i, team, set);
      team.sync();
      if (team.lane == 0 && !set.overflowed()) lengths[i] = set.size();
    });
    unfinished_and_entries = total<Sums<2>>(queue, result.rows, [=] WS_KERNEL(Index i) {
      return Sums<2>{lengths[i] < 0 ? 1.0 : 0.0, static_cast<double>(lengths[i])};
    });
    if (unfinished_and_entries[0] == 0) break;
  }
  const auto entries = static_cast<Count>(unfinished_and_entries[1]);
  if (entries > kMaxEntries) {
    throw Error(Fault::out_of_memory,
                text("a product would have ", entries, " entries; the limit is ", kMaxEntries));
  }

  result.offsets = offsets_of(queue, result.rows, [=] WS_KERNEL(Index i) { return lengths[i]; });
  result.indices = Buffer<Index>(queue, entries);
  result.values = Buffer<Scalar>(queue, entries * result.height * result.width);
  for (SetTier tier = first_tier; tier.capacity <= last_tier.capacity; tier = tier.next()) {
    for_each_team(queue, result.rows, tier.shape(),
                  [=, offsets = result.offsets.data(), indices = result.indices.data()] WS_KERNEL(
                      Index i, const Team& team) {
                    const Index length = lengths[i];
                    if (length <= tier.previous_capacity || length > tier.capacity) return;
                    const ColumnSet set(team, tier.capacity);
                    visit(i, team, set);
                    team.sync();
                    team.sort(set.list(), length);
                    for (Index k = team.lane; k < length; k += team.size)
                      indices[offsets[i] + k] = set.list()[k];
                  });
  }
}

}  // namespace warmsolve::solvers::WS_DEVICE
