#include "solvers/precond/triangular/triangle.hpp"

#include "solvers/device/groups.hpp"
#include "solvers/precond/preconditioner.hpp"
#include "solvers/text.hpp"

namespace warmsolve::solvers::WS_FIELD {
namespace {

constexpr int kLaneKeyBits = 3;
constexpr Index kFewLevels = 64;

/// Where levels are few, as in a multicolor order, only the parts of one level run at once. Smaller parts
/// then give each multiprocessor two, down to two turns of a block's warps.
Index choose_part_rows(const Queue& queue, const TriangleSource& source, Index most) {
  constexpr Index kPartLanes = 1024;
  if (!kOnGpu || source.levels.depth > kFewLevels) return most;
  const auto share =
      static_cast<unsigned>(source.half.rows / source.levels.depth * Count{kPartLanes} / queue.width());
  const Index least = kPartLanes / lanes_for(source.mean_length / kStrandSteps);
  return std::clamp(static_cast<Index>(std::bit_ceil(share)), least, most);
}

/// Longer parts shorten a chain that runs through many, for as long as they add rows to strands that have
/// room for them. `strands` is their number with the usual parts. It is 0 if those are best, as they are for
/// rows of several lanes.
template <class Stored>
Index longer_part_rows(const Queue& queue, const TriangleSource& source, Count strands) {
  const Index rows = source.half.rows;
  if (source.levels.depth <= kFewLevels || rows <= kPartRows<Stored> || !is_thin(rows, strands)) return 0;
  if (lanes_for(source.mean_length / kStrandSteps) > 1) return 0;
  const double lanes = 1.0 * rows / static_cast<double>(strands);
  return std::min(static_cast<Index>(kPartRows<Stored> * kSliceLanes / lanes), long_part_rows<Stored>(queue));
}

/// The rows by part, level and lanes.
struct Schedule {
  Buffer<std::uint64_t> keys;
  Buffer<Index> rows;
};

Schedule sort_rows(Queue& queue, const HalfView& half, const Levels& levels, Index part_rows) {
  const int level_bits = bits_below(levels.depth);
  Buffer<std::uint64_t> keys(queue, half.rows);
  auto rows = tabulate<Index>(
      queue, half.rows, [=, keys = keys.data(), level = levels.of_row.data()] WS_KERNEL(Index i) {
        const Index length = half.last(i) - half.first(i);
        int lane_bits = 0;
        while (lane_bits < 5 && length > (kStrandSteps << lane_bits)) ++lane_bits;
        keys[i] =
            ((((Count{half.turn(i) / part_rows}) << level_bits) | level[i]) << kLaneKeyBits) | lane_bits;
        return i;
      });
  sort_pairs(queue, keys, rows, bits_below(divide_up(half.rows, part_rows)) + level_bits + kLaneKeyBits);
  return {std::move(keys), std::move(rows)};
}

struct Strands {
  Buffer<Index> first_of_part;
  Buffer<Strand> strands;
  Index entries;
  Count unpadded_entries;
};

Strands cut_into_strands(Queue& queue, const HalfView& half, const Schedule& schedule, Index part_rows) {
  const Index n = half.rows;
  const std::uint64_t* keys = schedule.keys.data();
  const auto numbers = offsets_of(
      queue, n,
      [=] WS_KERNEL(Index p) {
        const Index run = lower_bound(keys, p - p % part_rows, p, keys[p]);
        return (p - run) % (kSliceLanes >> (keys[p] & 7U)) == 0;
      },
      10);
  const Index* number = numbers.starts.data();
  Buffer<Strand> all(queue, numbers.total);
  Strand* strands = all.data();
  const auto counts = total<Sums<2>>(queue, n, [=, row = schedule.rows.data()] WS_KERNEL(Index p) {
    if (number[p + 1] == number[p]) return Sums<2>{0, 0};
    double unpadded = 0;
    Strand strand{p, 0, 0, 0, static_cast<std::uint16_t>(keys[p] & 7U)};
    for (Index q = p; q < n && number[q + 1] == number[p + 1]; ++q, ++strand.rows) {
      const Index length = half.last(row[q]) - half.first(row[q]);
      unpadded += length;
      strand.steps = std::max(strand.steps, divide_up(length, 1 << strand.lane_bits));
    }
    strands[number[p]] = strand;
    return Sums<2>{static_cast<double>(strand.steps) * strand.lanes(), unpadded};
  });
  const auto padded = static_cast<Count>(counts[0]);
  if (padded > kMaxEntries) {
    throw Error(Fault::out_of_memory,
                text("a triangular factor would have ", padded, " entries; the limit is ", kMaxEntries));
  }
  const auto entries = offsets_of(queue, numbers.total,
                                  [=] WS_KERNEL(Index s) { return strands[s].steps * strands[s].lanes(); });
  for_each(queue, numbers.total,
           [=, first = entries.starts.data()] WS_KERNEL(Index s) { strands[s].first_entry = first[s]; });
  return {tabulate<Index>(queue, divide_up(n, part_rows) + 1,
                          [=] WS_KERNEL(Count part) { return number[std::min<Count>(part * part_rows, n)]; }),
          std::move(all), entries.total, static_cast<Count>(counts[1])};
}

std::vector<Index> find_waves(Queue& queue, const HalfView& half, Index part_rows) {
  const Index parts = divide_up(half.rows, part_rows);
  const Buffer<Index> needs(queue, parts);
  for_each_team(queue, parts, {32}, [=, needs = needs.data()] WS_KERNEL(Index part, const Team& team) {
    Index latest = -1;
    for (Index turn = part * part_rows + team.lane; turn < std::min((part + 1) * part_rows, half.rows);
         turn += team.size) {
      const Index i = half.turn(turn);
      for (Index e = half.begin(i); e < half.end(i); ++e) {
        const Index other = half.turn(half.indices[e]) / part_rows;
        if (other < part) latest = std::max(latest, other);
      }
    }
    latest = team.combine<Largest>(latest);
    if (team.lane == 0) needs[part] = latest;
  });
  const std::vector<Index> latest = to_host(queue, needs.data(), parts);
  std::vector<Index> waves{0};
  for (Index part = 1; part < parts; ++part) {
    if (latest[part] >= waves.back()) waves.push_back(part);
  }
  waves.push_back(parts);
  return waves;
}

}  // namespace

template <class Stored>
Triangle<Stored> lay_out_triangle(Queue& queue, const TriangleSource& source) {
  const HalfView half = source.half;
  const Index n = half.rows;
  Index part_rows = choose_part_rows(queue, source, kPartRows<Stored>);
  Schedule schedule = sort_rows(queue, half, source.levels, part_rows);
  Strands cut = cut_into_strands(queue, half, schedule, part_rows);
  if (const Index longer = longer_part_rows<Stored>(queue, source, cut.strands.size()); longer > part_rows) {
    part_rows = longer;
    schedule = sort_rows(queue, half, source.levels, part_rows);
    cut = cut_into_strands(queue, half, schedule, part_rows);
  }
  const Index* row = schedule.rows.data();
  const Scalar* pivots = source.pivots;

  Triangle<Stored> triangle{n, part_rows, std::move(cut.first_of_part), std::move(cut.strands)};
  triangle.entries = cut.unpadded_entries;
  triangle.unknowns = tabulate<Index>(queue, n, [=, unknowns = source.unknowns] WS_KERNEL(Index p) {
    return unknowns != nullptr ? unknowns[row[p]] : row[p];
  });
  if (const double divisor = source.weight_divisor; divisor != 0) {
    triangle.weights = tabulate<Stored>(
        queue, n, [=] WS_KERNEL(Index p) { return finite_reciprocal<Stored>(divisor * pivots[row[p]]); });
  }
  triangle.positions = Buffer<Index>(queue, cut.entries);
  triangle.values = Buffer<Stored>(queue, cut.entries);
  const auto position_of = invert_order(queue, schedule.rows);
  for_each_team(queue, triangle.strands.size(), {kSliceLanes},
                [=, strands = triangle.strands.data(), position_of = position_of.data(),
                 positions = triangle.positions.data(),
                 values = triangle.values.data()] WS_KERNEL(Index s, const Team& team) {
                  const Strand strand = strands[s];
                  for (int lane = team.lane; lane < strand.lanes(); lane += team.size) {
                    const Index i = row[strand.first_position + (lane >> strand.lane_bits)];
                    const Index last = half.last(i);
                    Count e = half.first(i) + (lane & ((1 << strand.lane_bits) - 1));
                    for (Index step = 0; step < strand.steps; ++step, e += 1 << strand.lane_bits) {
                      const Index place = strand.first_entry + step * strand.lanes() + lane;
                      positions[place] = e < last ? position_of[half.indices[e]] : n;
                      values[place] = e < last && half.values[e] != 0 ? half.values[e] / pivots[i] : 0;
                    }
                  }
                });
  if (queue.width() == 1) triangle.waves = find_waves(queue, half, part_rows);
  return triangle;
}

template Triangle<Narrow> lay_out_triangle(Queue&, const TriangleSource&);
template Triangle<Scalar> lay_out_triangle(Queue&, const TriangleSource&);

}  // namespace warmsolve::solvers::WS_FIELD
