#include "solvers/matrix/packed.hpp"

#include <array>
#include <limits>

namespace warmsolve::solvers::WS_DEVICE {
namespace {

constexpr int kMostLaneBits = 5;
constexpr Index kNoColumn = std::numeric_limits<Index>::max();

/// One ordinary row of a matrix of blocks. Past the matrix's end it is empty.
struct Row {
  Index index = 0;
  Index begin = 0;
  Index length = 0;
  int within = 0;  ///< Where it starts in each of its blocks.

  Row() = default;
  WS_KERNEL Row(const CsrView& a, Index i) : index(i) {
    const Index block_row = a.height == 1 ? i : i / a.height;
    if (block_row >= a.rows) return;
    begin = a.begin(block_row);
    length = a.length(block_row) * a.width;
    within = (i - block_row * a.height) * a.width;
  }

  [[nodiscard]] WS_KERNEL Index column(const CsrView& a, Index k) const {
    if (k >= length) return kNoColumn;
    return a.width == 1 ? a.indices[begin + k] : a.indices[begin + k / a.width] * a.width + k % a.width;
  }

  [[nodiscard]] WS_KERNEL Scalar value(const CsrView& a, Index k, const Scaling& scaling) const {
    if (k >= length) return 0;
    const Scalar given =
        a.width == 1 ? a.block(begin + k)[within] : a.block(begin + k / a.width)[within + k % a.width];
    if (scaling.rows == nullptr) return given;
    return scaling.factor * scaling.rows[index] * given * scaling.columns[column(a, k)];
  }
};

WS_KERNEL Index steps_needed(const CsrView& a, Index first_row, int lane_bits) {
  Index longest = 0;
  for (int k = 0; k < (kSliceLanes >> lane_bits); ++k)
    longest = std::max(longest, Row(a, first_row + k).length);
  return static_cast<Index>((Count{longest} + (1 << lane_bits) - 1) >> lane_bits);
}

/// For each window of 32 rows, the lanes a row that make its slices cheapest.
Buffer<Index> choose_lane_bits(Queue& queue, const Csr& matrix) {
  // A matrix too small to fill the device is bound by latency, so its rows are spread over more lanes.
  const double mean = matrix.mean_length() * matrix.width;
  int fewest = 0;
  while (fewest < kMostLaneBits && mean > (knob("BATCH", 7) * (1 << fewest)) &&
         (Count{matrix.scalar_rows()} << fewest) < queue.width() * knob("FILL", 1)) {
    ++fewest;
  }
  const auto most_steps = static_cast<Index>(3 * mean / (1 << fewest)) + 8;
  const Count kSliceOverhead = knob("OVERHEAD", 3);  // In steps.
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
  packed.slices = Buffer<Slice>(queue, first_slices.total);
  Slice* slices = packed.slices.data();
  for_each(
      queue, lane_bits.size(),
      [=, a = matrix.view(), first = first_slices.starts.data()] WS_KERNEL(Index w) {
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
           [=, first = first_steps.starts.data()] WS_KERNEL(Index s) { slices[s].first_step = first[s]; });
  return first_steps.total;
}

/// The rows of the lanes of a slice that one thread packs: one lane on a GPU, and all of them on the CPU.
class Lanes {
 public:
  WS_KERNEL Lanes(const CsrView& a, const Slice& slice, const Team& team)
      : bits_(slice.lane_bits()), first_(team.lane) {
    for (int k = 0; k < kEach; ++k) rows_[k] = Row(a, slice.first_row + ((first_ + k) >> bits_));
  }

  /// Calls visit(lane, row, k), where the lane holds the row's entry k in this step.
  template <class Visit>
  WS_KERNEL void in_step(Index step, Visit visit) const {
    for (int k = 0; k < kEach; ++k)
      visit(first_ + k, rows_[k], (step << bits_) + ((first_ + k) & ((1 << bits_) - 1)));
  }

 private:
  static constexpr int kEach = kSliceLanes / Team::kWarpSize;

  int bits_;
  int first_;
  std::array<Row, kEach> rows_;
};

/// Fills bases and low. Returns each slice's number of steps if it needs `high`, else 0.
Buffer<Index> fill_columns(Queue& queue, const Csr& matrix, Packed& packed) {
  Buffer<Index> high_steps(queue, packed.slices.size());
  for_each_team(
      queue, packed.slices.size(), {kSliceLanes},
      [=, a = matrix.view(), slices = packed.slices.data(), bases = packed.bases.data(),
       low = packed.low.data(), high_steps = high_steps.data()] WS_KERNEL(Index s, const Team& team) {
        const Slice slice = slices[s];
        const Lanes lanes(a, slice, team);
        std::uint16_t* own = low + Count{slice.first_step} * kSliceLanes;
        Index widest = 0;
        for (Index step = 0; step < slice.steps(); ++step) {
          Index base = kNoColumn;
          lanes.in_step(step, [&](int, const Row& row, Index k) { base = std::min(base, row.column(a, k)); });
          base = team.combine<Smallest>(base);
          if (team.lane == 0) bases[slice.first_step + step] = base;
          lanes.in_step(step, [&](int lane, const Row& row, Index k) {
            const Index offset = k < row.length ? row.column(a, k) - base : 0;
            own[place_in_slice<std::uint16_t>(slice.steps(), step, lane)] =
                static_cast<std::uint16_t>(offset);
            widest = std::max(widest, offset);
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
  packed.high = Buffer<std::uint16_t>(queue, Count{first_steps.total} * kSliceLanes);
  if (packed.high.empty()) return;
  for_each_team(
      queue, packed.slices.size(), {kSliceLanes},
      [=, a = matrix.view(), slices = packed.slices.data(), bases = packed.bases.data(),
       high = packed.high.data(), first = first_steps.starts.data()] WS_KERNEL(Index s, const Team& team) {
        if (steps[s] == 0) return;
        const Slice slice = slices[s];
        const Lanes lanes(a, slice, team);
        team.sync();
        if (team.lane == 0) slices[s].first_high_step = first[s];
        std::uint16_t* own = high + Count{first[s]} * kSliceLanes;
        for (Index step = 0; step < slice.steps(); ++step) {
          lanes.in_step(step, [&](int lane, const Row& row, Index k) {
            const Index offset = k < row.length ? row.column(a, k) - bases[slice.first_step + step] : 0;
            own[place_in_slice<std::uint16_t>(slice.steps(), step, lane)] =
                static_cast<std::uint16_t>(offset >> 16);
          });
        }
      });
}

template <class Value>
void fill_values(Queue& queue, const Csr& matrix, Scaling scaling, Packed& packed) {
  packed.values = Buffer<std::byte>(queue, packed.low.size() * static_cast<Count>(sizeof(Value)));
  for_each_team(
      queue, packed.slices.size(), {kSliceLanes},
      [=, a = matrix.view(), slices = packed.slices.data(),
       values = reinterpret_cast<Value*>(packed.values.data())] WS_KERNEL(Index s, const Team& team) {
        const Slice slice = slices[s];
        const Lanes lanes(a, slice, team);
        Value* own = values + Count{slice.first_step} * kSliceLanes;
        // Four steps are read before any is stored, so that the reads overlap and share cache lines.
        for (Index step = 0; step < slice.steps(); step += 4) {
          lanes.in_step(step, [&](int lane, const Row& row, Index first) {
            std::array<Scalar, 4> four;
            for (int k = 0; k < 4; ++k) four[k] = row.value(a, first + (k << slice.lane_bits()), scaling);
            for (int k = 0; k < 4; ++k) {
              if (step + k >= slice.steps()) continue;
              own[place_in_slice<Value>(slice.steps(), step + k, lane)] = static_cast<Value>(four[k]);
            }
          });
        }
      });
}

template <class T>
Buffer<T> joined(Queue& queue, const Buffer<T>& first, const Buffer<T>& second) {
  Buffer<T> both(queue, first.size() + second.size());
  queue.copy(both.data(), first.data(), first.bytes());
  queue.copy(both.data() + first.size(), second.data(), second.bytes());
  return both;
}

}  // namespace

Packed pack(Queue& queue, const Csr& matrix, Precision precision, Scaling scaling) {
  Packed packed{matrix.scalar_rows(), precision};
  const Index steps = lay_out(queue, matrix, packed);
  packed.bases = Buffer<Index>(queue, steps);
  packed.low = Buffer<std::uint16_t>(queue, Count{steps} * kSliceLanes);
  const Buffer<Index> high_steps = fill_columns(queue, matrix, packed);
  if (Count{matrix.columns} * matrix.width > 1 << 16) fill_high(queue, matrix, high_steps, packed);
  auto* fill = fill_values<Scalar>;
  if (precision != Precision::full)
    fill = precision == Precision::half ? fill_values<Half> : fill_values<float>;
  fill(queue, matrix, scaling, packed);
  return packed;
}

Packed stack(Queue& queue, const Packed& top, const Packed& bottom) {
  const Index first_row = rows_in_stack(top);
  const auto top_slices = static_cast<Index>(top.slices.size());
  const auto steps = static_cast<Index>(top.bases.size());
  const auto high_steps = static_cast<Index>(top.high.size() / kSliceLanes);
  auto slices =
      tabulate<Slice>(queue, top_slices + bottom.slices.size(),
                      [=, upper = top.slices.data(), lower = bottom.slices.data()] WS_KERNEL(Index s) {
                        if (s < top_slices) return upper[s];
                        Slice slice = lower[s - top_slices];
                        slice.first_step += steps;
                        slice.first_row += first_row;
                        if (slice.first_high_step >= 0) slice.first_high_step += high_steps;
                        return slice;
                      });
  return {first_row + bottom.rows,
          top.precision,
          std::move(slices),
          joined(queue, top.bases, bottom.bases),
          joined(queue, top.low, bottom.low),
          joined(queue, top.high, bottom.high),
          joined(queue, top.values, bottom.values)};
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
