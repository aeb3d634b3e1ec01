#include "solvers/matrix/packed.hpp"

#include <limits>

namespace warmsolve::solvers::WS_DEVICE {
namespace {

constexpr int kMostLaneBits = 5;
constexpr Index kNoColumn = std::numeric_limits<Index>::max();

/// One ordinary row of a matrix of blocks.
class Row {
 public:
  WS_KERNEL Row(const CsrView& a, Index i) : a_(a) {
    const Index block_row = a.height == 1 ? i : i / a.height;
    if (block_row >= a.rows) return;
    begin_ = a.begin(block_row);
    length_ = a.length(block_row) * a.width;
    within_ = (i - block_row * a.height) * a.width;
  }

  [[nodiscard]] WS_KERNEL Index length() const { return length_; }
  [[nodiscard]] WS_KERNEL Index column(Index k) const {
    if (k >= length_) return kNoColumn;
    return a_.width == 1 ? a_.indices[begin_ + k]
                         : a_.indices[begin_ + k / a_.width] * a_.width + k % a_.width;
  }
  [[nodiscard]] WS_KERNEL Scalar value(Index k) const {
    return a_.width == 1 ? a_.block(begin_ + k)[within_]
                         : a_.block(begin_ + k / a_.width)[within_ + k % a_.width];
  }

 private:
  CsrView a_;
  Index begin_ = 0;
  Index length_ = 0;
  int within_ = 0;
};

WS_KERNEL Index steps_needed(const CsrView& a, Index first_row, int lane_bits) {
  Index longest = 0;
  for (int k = 0; k < (kSliceLanes >> lane_bits); ++k)
    longest = std::max(longest, Row(a, first_row + k).length());
  return static_cast<Index>((Count{longest} + (1 << lane_bits) - 1) >> lane_bits);
}

/// For each window of 32 rows, the lanes a row that make its slices cheapest.
Buffer<Index> choose_lane_bits(Queue& queue, const Csr& matrix) {
  // A matrix too small to fill the device is bound by latency, so its rows are spread over more lanes.
  const double mean = matrix.mean_length() * matrix.width;
  int fewest = 0;
  while (fewest < kMostLaneBits && mean > (knob("BATCH", 8) * (1 << fewest)) &&
         (Count{matrix.scalar_rows()} << fewest) < queue.width() * knob("FILL", 1)) {
    ++fewest;
  }
  const auto most_steps = static_cast<Index>(3 * mean / (1 << fewest)) + 8;
  const Count kSliceOverhead = knob("OVERHEAD", 2);  // In steps.
  const CsrView a = matrix.view();
  return tabulate<Index>(queue, divide_up(matrix.scalar_rows(), kSliceLanes), [=] WS_KERNEL(Index window) {
    int best = kMostLaneBits;
    Count least = std::numeric_limits<Count>::max();
    for (int bits = fewest; bits <= kMostLaneBits && (kSliceOverhead << bits) < least; ++bits) {
      Count cost = 0;
      Index longest = 0;
      for (int row = 0; row < kSliceLanes; row += kSliceLanes >> bits) {
        const Index steps = steps_needed(a, window * kSliceLanes + row, bits);
        cost += steps + kSliceOverhead;
        longest = std::max(longest, steps);
      }
      if (cost >= least || longest > most_steps) continue;
      least = cost;
      best = bits;
    }
    return best;
  });
}

/// Fills packed.slices but for first_high_step, and returns the number of steps.
Index lay_out(Queue& queue, const Csr& matrix, Packed& packed) {
  const auto lane_bits = choose_lane_bits(queue, matrix);
  const Index* bits = lane_bits.data();
  const auto first_slices =
      offsets_of(queue, lane_bits.size(), [=] WS_KERNEL(Index w) { return 1 << bits[w]; });
  packed.slices = Buffer<Slice>(queue, last(queue, first_slices));
  Slice* slices = packed.slices.data();
  for_each(
      queue, lane_bits.size(),
      [=, a = matrix.view(), first = first_slices.data()] WS_KERNEL(Index w) {
        for (int k = 0; k < (1 << bits[w]); ++k) {
          const Index row = w * kSliceLanes + k * (kSliceLanes >> bits[w]);
          const auto steps = static_cast<std::uint32_t>(steps_needed(a, row, bits[w]));
          slices[first[w] + k] = {0, row, -1, (steps << 3) | bits[w]};
        }
      },
      kSliceLanes);
  const auto first_steps =
      offsets_of(queue, packed.slices.size(), [=] WS_KERNEL(Index s) { return slices[s].steps(); });
  for_each(queue, packed.slices.size(),
           [=, first = first_steps.data()] WS_KERNEL(Index s) { slices[s].first_step = first[s]; });
  return last(queue, first_steps);
}

/// Calls visit(lane, i, row, k) for the team's share of one step: lane `lane` holds entry k of row i.
template <class Visit>
WS_KERNEL void for_each_lane(const CsrView& a, const Slice& slice, Index step, const Team& team,
                             Visit visit) {
  const int bits = slice.lane_bits();
  for (int lane = team.lane; lane < kSliceLanes; lane += team.size) {
    const Index i = slice.first_row + (lane >> bits);
    visit(lane, i, Row(a, i), (step << bits) + (lane & ((1 << bits) - 1)));
  }
}

/// Returns each slice's number of steps if it needs `high`, else 0.
template <class Value>
Buffer<Index> fill_entries(Queue& queue, const Csr& matrix, Scaling scaling, Packed& packed) {
  packed.values = Buffer<std::byte>(queue, packed.low.size() * static_cast<Count>(sizeof(Value)));
  Buffer<Index> high_steps(queue, packed.slices.size());
  for_each_team(queue, packed.slices.size(), {kSliceLanes},
                [=, a = matrix.view(), slices = packed.slices.data(), bases = packed.bases.data(),
                 low = packed.low.data(), values = reinterpret_cast<Value*>(packed.values.data()),
                 high_steps = high_steps.data()] WS_KERNEL(Index s, const Team& team) {
                  const Slice slice = slices[s];
                  Index widest = 0;
                  for (Index step = 0; step < slice.steps(); ++step) {
                    Index base = kNoColumn;
                    for_each_lane(a, slice, step, team, [&](int, Index, const Row& row, Index k) {
                      base = std::min(base, row.column(k));
                    });
                    base = team.combine<Smallest>(base);
                    if (team.lane == 0) bases[slice.first_step + step] = base;
                    for_each_lane(a, slice, step, team, [&](int lane, Index i, const Row& row, Index k) {
                      const bool present = k < row.length();
                      const Index j = present ? row.column(k) : base;
                      Scalar value = present ? scaling.factor * row.value(k) : 0;
                      if (present && scaling.rows != nullptr)
                        value = scaling.rows[i] * value * scaling.columns[j];
                      const Count place = Count{slice.first_step + step} * kSliceLanes + lane;
                      values[place] = static_cast<Value>(value);
                      low[place] = static_cast<std::uint16_t>(j - base);
                      widest = std::max(widest, j - base);
                    });
                  }
                  widest = team.combine<Largest>(widest);
                  if (team.lane == 0) high_steps[s] = widest >> 16 != 0 ? slice.steps() : 0;
                });
  return high_steps;
}

void fill_high(Queue& queue, const Csr& matrix, const Buffer<Index>& high_steps, Packed& packed) {
  const Index* steps = high_steps.data();
  const auto first_steps = offsets_of(queue, high_steps.size(), [=] WS_KERNEL(Index s) { return steps[s]; });
  packed.high = Buffer<std::uint16_t>(queue, Count{last(queue, first_steps)} * kSliceLanes);
  if (packed.high.empty()) return;
  for_each_team(
      queue, packed.slices.size(), {kSliceLanes},
      [=, a = matrix.view(), slices = packed.slices.data(), bases = packed.bases.data(),
       high = packed.high.data(), first = first_steps.data()] WS_KERNEL(Index s, const Team& team) {
        if (steps[s] == 0) return;
        const Slice slice = slices[s];
        team.sync();
        if (team.lane == 0) slices[s].first_high_step = first[s];
        for (Index step = 0; step < steps[s]; ++step) {
          for_each_lane(a, slice, step, team, [&](int lane, Index, const Row& row, Index k) {
            const Index offset = k < row.length() ? row.column(k) - bases[slice.first_step + step] : 0;
            high[Count{first[s] + step} * kSliceLanes + lane] = static_cast<std::uint16_t>(offset >> 16);
          });
        }
      });
}

}  // namespace

Packed pack(Queue& queue, const Csr& matrix, Precision precision, Scaling scaling) {
  Packed packed{matrix.scalar_rows(), precision};
  const Index steps = lay_out(queue, matrix, packed);
  packed.bases = Buffer<Index>(queue, steps);
  packed.low = Buffer<std::uint16_t>(queue, Count{steps} * kSliceLanes);
  auto* fill = fill_entries<Scalar>;
  if (precision != Precision::full)
    fill = precision == Precision::half ? fill_entries<Half> : fill_entries<float>;
  fill_high(queue, matrix, fill(queue, matrix, scaling, packed), packed);
  return packed;
}

void narrow_to_half(Queue& queue, Packed& matrix) {
  Buffer<std::byte> halves(queue, matrix.values.bytes() / 2);
  const auto largest = total<Maxima<1>>(
      queue, matrix.low.size(),
      [from = matrix.view<float>().values, to = reinterpret_cast<Half*>(halves.data())] WS_KERNEL(Count k) {
        to[k] = Half(from[k]);
        return Maxima<1>{std::abs(from[k])};
      });
  if (largest[0] > Half::kLargest) return;
  matrix.values = std::move(halves);
  matrix.precision = Precision::half;
}

}  // namespace warmsolve::solvers::WS_DEVICE
