// The half of packing that depends only on the pattern.

#include "solvers/matrix/packed_rows.hpp"
#include "solvers/matrix/rearrange.hpp"

namespace warmsolve::solvers::WS_FIELD {
namespace {

constexpr int kMostLaneBits = 5;

/// Tiles make for fewer threads and, in a block, more launches, which a small matrix does not repay.
bool tiles_can_pay(const Queue& queue, const Pattern& pattern) {
  return !kComplex && std::max(pattern.scalar_rows(), pattern.columns * pattern.width) >= queue.width() / 64;
}

/// The pattern of an ordinary square matrix in tiles, if they are nearly full. Otherwise it has no rows.
Pattern find_tiles(Queue& queue, const Pattern& pattern) {
  constexpr double kMostPadded = 1.2;
  constexpr Index kLongestSample = 1024;
  const Index n = pattern.rows;
  if (pattern.height != 1 || pattern.width != 1 || pattern.columns != n || n % kTile != 0 ||
      pattern.mean_length() < 4 * kTile || !tiles_can_pay(queue, pattern)) {
    return {};
  }
  // A sample of rows rules out most matrices at little cost.
  const double excess =
      sum(queue, std::min(n, 1024), [=, a = pattern.pattern_view()] WS_KERNEL(Index sample) {
        const auto i = static_cast<Index>(scramble(sample) % n);
        const Index* columns = a.indices + a.begin(i);
        const Index length = std::min(a.length(i), Index{kLongestSample});
        int tiles = 0;
        for (Index k = 0; k < length; ++k) tiles += k == 0 || columns[k] / kTile != columns[k - 1] / kTile;
        return tiles * kTile - kMostPadded * length;
      });
  if (excess > 0) return {};
  Pattern tiles = block_pattern(queue, pattern, kTile);
  return 1.0 * kTileArea * tiles.entries() <= kMostPadded * pattern.entries() ? tiles : Pattern{};
}

/// Null unless there are hubs, since a cut costs a product two more kernels.
std::shared_ptr<const Cuts> find_cuts(Queue& queue, const Pattern& pattern) {
  if (pattern.height * pattern.width > 1 || pattern.hubs.empty()) return nullptr;
  const CsrView a = pattern.pattern_view();
  Buffer<Index> rows =
      places_where(queue, a.rows, [=] WS_KERNEL(Index i) -> bool { return a.length(i) > Cuts::kCutLength; });
  Offsets pieces = offsets_of(queue, rows.size(), [=, row = rows.data()] WS_KERNEL(Index k) -> Index {
    return (a.length(row[k]) - 1) / Cuts::kCutLength;
  });
  return std::make_shared<const Cuts>(Cuts{std::move(rows), std::move(pieces)});
}

WS_KERNEL Count place_of_offset(const Source& a, const Slice& slice, Index step, int lane) {
  if (a.tile > 1) return Count{step} * kSliceLanes + lane;
  return place_in_slice<std::uint16_t>(slice.steps(), step, lane);
}

WS_KERNEL Index steps_needed(const Source& a, Index first_row, int lane_bits) {
  Index longest = 0;
  for (int k = 0; k < (kSliceLanes >> lane_bits); ++k)
    longest = std::max(longest, SourceRow(a, first_row + k).length);
  return static_cast<Index>((Count{longest} + (1 << lane_bits) - 1) >> lane_bits);
}

/// Chooses, for a window of 32 rows, the lanes a row that make its slices cheapest.
class LaneChooser {
 public:
  LaneChooser(const Queue& queue, const Csr& matrix, const Slicing& slicing) {
    // A matrix too small to fill the device is bound by latency, so its rows are spread over more lanes.
    const Pattern& pattern = slicing.tiles.rows > 0 ? slicing.tiles : matrix.pattern();
    const double mean = pattern.mean_length() * pattern.width / slicing.tile;
    while (fewest_bits_ < kMostLaneBits && mean > (7 << fewest_bits_) &&
           (Count{slicing.rows / slicing.tile} << fewest_bits_) < queue.width()) {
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
  const Index windows = divide_up(packed.sliced_rows(), kSliceLanes);
  const Offsets first_slices = offsets_of(
      queue, windows,
      [=, chooser = LaneChooser(queue, matrix, packed)] WS_KERNEL(Index w) {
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
          lanes.in_step(step,
                        [&](int, const SourceRow& row, Index k) { base = std::min(base, row.column(a, k)); });
          base = team.combine<Smallest>(base);
          if (team.lane == 0) bases[slice.first_step + step] = base;
          lanes.in_step(step, [&](int lane, const SourceRow& row, Index k) {
            const Index offset = k < row.length ? row.column(a, k) - base : 0;
            own[place_of_offset(a, slice, step, lane)] = static_cast<std::uint16_t>(offset);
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
          lanes.in_step(step, [&](int lane, const SourceRow& row, Index k) {
            const Index offset = k < row.length ? row.column(a, k) - bases[slice.first_step + step] : 0;
            own[place_of_offset(a, slice, step, lane)] = static_cast<std::uint16_t>(offset >> 16);
          });
        }
      });
}

}  // namespace

bool has_tiles(const Queue& queue, const Pattern& pattern) {
  return pattern.height % kTile == 0 && pattern.width % kTile == 0 && tiles_can_pay(queue, pattern);
}

Slicing slice(Queue& queue, const Csr& matrix) {
  const Alone alone(queue);
  Slicing slicing{matrix.scalar_rows(), matrix.columns * matrix.width, matrix.values.size()};
  slicing.cuts = find_cuts(queue, matrix);
  if (!slicing.cuts) slicing.tiles = find_tiles(queue, matrix);
  if (slicing.tiles.rows > 0 || has_tiles(queue, matrix)) slicing.tile = kTile;
  const Offsets first_steps = lay_out(queue, matrix, slicing);
  slicing.bases = Buffer<Index>(queue, first_steps.total);
  slicing.low = Buffer<std::uint16_t>(queue, Count{first_steps.total} * kSliceLanes);
  const Buffer<Index> high_steps = fill_columns(queue, matrix, first_steps.starts.data(), slicing);
  if (slicing.columns / slicing.tile > 1 << 16) fill_high(queue, matrix, high_steps, slicing);
  slicing.stencils = find_stencils(queue, slicing);
  return slicing;
}

}  // namespace warmsolve::solvers::WS_FIELD
