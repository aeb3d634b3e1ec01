#include "solvers/matrix/packed.hpp"

#include <array>
#include <limits>

namespace warmsolve::solvers::WS_FIELD {
namespace {

constexpr int kMostLaneBits = 5;
constexpr Index kNoColumn = std::numeric_limits<Index>::max();

/// The matrix that is being packed.
struct Source : CsrView {
  int run;
  int runs_per_block;

  Source(const Csr& matrix, const Slicing& packed)
      : CsrView(matrix.view()), run(packed.run), runs_per_block(matrix.width / run) {}
};

/// One ordinary row of a matrix of blocks, as a list of runs. Past the matrix's end it is empty.
struct Row {
  Index index = 0;
  Index begin = 0;
  Index length = 0;
  int within = 0;  ///< Where it starts in each of its blocks.

  Row() = default;
  WS_KERNEL Row(const Source& a, Index i) : index(i) {
    const Index block_row = a.height == 1 ? i : i / a.height;
    if (block_row >= a.rows) return;
    begin = a.begin(block_row);
    length = a.length(block_row) * a.runs_per_block;
    within = (i - block_row * a.height) * a.width;
  }

  /// The block that holds run k, and the run's first column in it.
  [[nodiscard]] WS_KERNEL std::pair<Index, int> find(const Source& a, Index k) const {
    if (a.runs_per_block == 1) return {begin + k, 0};
    return {begin + k / a.runs_per_block, k % a.runs_per_block * a.run};
  }

  [[nodiscard]] WS_KERNEL Index column(const Source& a, Index k) const {
    if (k >= length) return kNoColumn;
    const auto [entry, offset] = find(a, k);
    return a.indices[entry] * a.width + offset;
  }

  [[nodiscard]] WS_KERNEL Scalar value(const Source& a, Index k, int in_run, const Scaling& scaling) const {
    if (k >= length) return 0;
    const auto [entry, offset] = find(a, k);
    const Scalar given = a.block(entry)[within + offset + in_run];
    if (scaling.rows == nullptr) return given;
    return scaling.factor * scaling.rows[index] * given * scaling.columns[column(a, k) + in_run];
  }
};

WS_KERNEL Index steps_needed(const Source& a, Index first_row, int lane_bits) {
  Index longest = 0;
  for (int k = 0; k < (kSliceLanes >> lane_bits); ++k)
    longest = std::max(longest, Row(a, first_row + k).length);
  return static_cast<Index>((Count{longest} + (1 << lane_bits) - 1) >> lane_bits);
}

/// Chooses, for a window of 32 rows, the lanes a row that make its slices cheapest.
class LaneChooser {
 public:
  LaneChooser(const Queue& queue, const Csr& matrix, int run) {
    // A matrix too small to fill the device is bound by latency, so its rows are spread over more lanes.
    const double mean = matrix.mean_length() * matrix.width / run;
    while (fewest_bits_ < kMostLaneBits && mean > (7 << fewest_bits_) &&
           (Count{matrix.scalar_rows()} << fewest_bits_) < queue.width()) {
      ++fewest_bits_;
    }
    most_steps_ = static_cast<Index>(3 * mean / (1 << fewest_bits_)) + 8;
  }

  [[nodiscard]] WS_KERNEL int lane_bits(const Source& a, Index window) const {
    constexpr Count kSliceOverhead = 3;  // In steps.
    int best = kMostLaneBits;
    Count least = std::numeric_limits<Count>::max();
    for (int bits = fewest_bits_; bits <= kMostLaneBits && (kSliceOverhead << bits) < least; ++bits) {
      Count cost = 0;
      Index longest = 0;
      for (int row = 0; row < kSliceLanes; row += kSliceLanes >> bits) {
        const Index steps = steps_needed(a, window * kSliceLanes + row, bits);
        cost += steps + kSliceOverhead;
        longest = std::max(longest, steps);
      }
      if (cost >= least || longest > most_steps_) continue;
      least = cost;
      best = bits;
    }
    return best;
  }

 private:
  int fewest_bits_ = 0;
  Index most_steps_ = 0;
};

/// Fills packed.slices with their rows and shapes, and returns where their steps start.
Offsets lay_out(Queue& queue, const Csr& matrix, Slicing& packed) {
  const Source a(matrix, packed);
  const Index windows = divide_up(matrix.scalar_rows(), kSliceLanes);
  const Offsets first_slices = offsets_of(
      queue, windows,
      [=, chooser = LaneChooser(queue, matrix, packed.run)] WS_KERNEL(Index w) {
        return 1 << chooser.lane_bits(a, w);
      },
      100);
  packed.slices = Buffer<Slice>(queue, first_slices.total);
  return offsets_of(
      queue, first_slices.total,
      [=, first = first_slices.starts.data(), slices = packed.slices.data()] WS_KERNEL(Index s) {
        const Index w = lower_bound(first, 0, windows, s + 1) - 1;
        int bits = 0;
        while (first[w] + (1 << bits) < first[w + 1]) ++bits;
        const Index row = w * kSliceLanes + (s - first[w]) * (kSliceLanes >> bits);
        const Index steps = steps_needed(a, row, bits);
        slices[s] = {0, row, -1, (static_cast<std::uint32_t>(steps) << 3) | bits};
        return steps;
      },
      10);
}

/// The rows of the lanes of a slice that one thread packs: one lane on a GPU, and all of them on the CPU.
class Lanes {
 public:
  WS_KERNEL Lanes(const Source& a, const Slice& slice, const Team& team)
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

/// Fills first_step, bases and low. Returns each slice's number of steps if it needs `high`, else 0.
Buffer<Index> fill_columns(Queue& queue, const Csr& matrix, const Index* first_steps, Slicing& packed) {
  Buffer<Index> high_steps(queue, packed.slices.size());
  for_each_team(
      queue, packed.slices.size(), {kSliceLanes},
      [=, a = Source(matrix, packed), slices = packed.slices.data(), bases = packed.bases.data(),
       low = packed.low.data(), high_steps = high_steps.data()] WS_KERNEL(Index s, const Team& team) {
        const Slice slice{first_steps[s], slices[s].first_row, -1, slices[s].shape};
        if (team.lane == 0) slices[s].first_step = slice.first_step;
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

void fill_high(Queue& queue, const Csr& matrix, const Buffer<Index>& high_steps, Slicing& packed) {
  const Index* steps = high_steps.data();
  const auto first_steps = offsets_of(queue, high_steps.size(), [=] WS_KERNEL(Index s) { return steps[s]; });
  packed.high = Buffer<std::uint16_t>(queue, Count{first_steps.total} * kSliceLanes);
  if (packed.high.empty()) return;
  for_each_team(
      queue, packed.slices.size(), {kSliceLanes},
      [=, a = Source(matrix, packed), slices = packed.slices.data(), bases = packed.bases.data(),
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

Slicing slice(Queue& queue, const Csr& matrix, int run) {
  Slicing slicing{matrix.scalar_rows(), matrix.columns * matrix.width, run};
  const Offsets first_steps = lay_out(queue, matrix, slicing);
  slicing.bases = Buffer<Index>(queue, first_steps.total);
  slicing.low = Buffer<std::uint16_t>(queue, Count{first_steps.total} * kSliceLanes);
  const Buffer<Index> high_steps = fill_columns(queue, matrix, first_steps.starts.data(), slicing);
  if (Count{matrix.columns} * matrix.width > 1 << 16) fill_high(queue, matrix, high_steps, slicing);
  return slicing;
}

template <class Value>
struct alignas(4 * sizeof(Value)) Four {
  std::array<Value, 4> values;
};

template <class Value>
WS_KERNEL void store_four(const Four<Value>& four, Value* slice, Index steps, Index step, int lane) {
  if (kPiece<Value> == 4 && step + 4 <= steps) {
    *reinterpret_cast<Four<Value>*>(slice + place_in_slice<Value>(steps, step, lane)) = four;
    return;
  }
  for (int k = 0; k < 4; ++k) {
    if (step + k < steps) slice[place_in_slice<Value>(steps, step + k, lane)] = four.values[k];
  }
}

template <class Value>
void fill_values(Queue& queue, const Csr& matrix, Scaling scaling, Packed& packed) {
  packed.values =
      Buffer<std::byte>(queue, packed.low.size() * packed.run * static_cast<Count>(sizeof(Value)));
  for_each_team(
      queue, packed.slices.size(), {kSliceLanes},
      [=, a = Source(matrix, packed), slices = packed.slices.data(),
       values = reinterpret_cast<Value*>(packed.values.data())] WS_KERNEL(Index s, const Team& team) {
        const Slice slice = slices[s];
        const Lanes lanes(a, slice, team);
        // Four steps are read before any is stored, so that the reads overlap and share cache lines.
        for (Index step = 0; step < slice.steps(); step += 4) {
          for (int in_run = 0; in_run < a.run; ++in_run) {
            Value* own = values + slice.first_value_step(a.run, in_run) * kSliceLanes;
            lanes.in_step(step, [&](int lane, const Row& row, Index first) {
              Four<Value> four;
              for (int k = 0; k < 4; ++k) {
                four.values[k] =
                    static_cast<Value>(row.value(a, first + (k << slice.lane_bits()), in_run, scaling));
              }
              store_four(four, own, slice.steps(), step, lane);
            });
          }
        }
      });
}

template <template <class> class Array, class T>
Buffer<T> joined(Queue& queue, const Array<T>& first, const Array<T>& second) {
  if (first.empty() && second.empty()) return {};
  // Each array holds whole steps, and so whole words.
  Buffer<T> both(queue, first.size() + second.size());
  const auto words = [](const auto& array) { return reinterpret_cast<std::uint32_t*>(array.data()); };
  for_each(
      queue, both.bytes() / 4,
      [to = words(both), front = words(first), back = words(second),
       split = first.bytes() / 4] WS_KERNEL(Count k) { to[k] = k < split ? front[k] : back[k - split]; });
  return both;
}

}  // namespace

Packed pack(Queue& queue, const Csr& matrix, Precision precision, Scaling scaling, Slicing& slicing) {
  const bool long_runs = !kComplex && precision == Precision::single && matrix.width % kLongRun == 0;
  const int run = long_runs ? kLongRun : 1;
  if (slicing.rows == 0 || slicing.run != run) slicing = slice(queue, matrix, run);
  Packed packed{slicing, precision};
  auto* fill = precision == Precision::full ? fill_values<Scalar> : fill_values<Narrow>;
#ifndef WS_COMPLEX
  if (precision == Precision::half) fill = fill_values<Half>;
#endif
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
  return {{first_row + bottom.rows, top.columns, top.run, std::move(slices),
           joined(queue, top.bases, bottom.bases), joined(queue, top.low, bottom.low),
           joined(queue, top.high, bottom.high)},
          top.precision,
          joined(queue, top.values, bottom.values)};
}

void narrow_to_half(Queue& queue, Packed& matrix) {
  if (kComplex) return;
  Buffer<std::byte> halves(queue, matrix.values.bytes() / 2);
  const auto largest = total<Maxima<1>>(
      queue, matrix.low.size() * matrix.run,
      [from = matrix.view<float>().values, to = reinterpret_cast<Half*>(halves.data())] WS_KERNEL(Count k) {
        to[k] = Half(from[k]);
        return Maxima<1>{magnitude(from[k])};
      });
  if (largest[0] > Half::kLargest) return;
  matrix.values = std::move(halves);
  matrix.precision = Precision::half;
}

}  // namespace warmsolve::solvers::WS_FIELD
