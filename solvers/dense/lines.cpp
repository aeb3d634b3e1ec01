#include "solvers/dense/lines.hpp"

namespace warmsolve::solvers::WS_TYPE {
namespace {

constexpr int kWidestLoad = 16;
constexpr int kBytesInFlight = 64;  ///< For each thread.
constexpr int kDotLines = kBytesInFlight / kWidestLoad;

template <int kWidth>
struct alignas(kWidth * sizeof(Work)) Pack {
  /// What a thread of combine_lines() takes of each line, and how many lines at a time.
  static constexpr int kStretch = kOnGpu ? 1 : 256 / kWidth;
  static constexpr int kLines = kOnGpu ? kBytesInFlight / (kWidth * sizeof(Work)) : 4;
  /// How many a lane of dot_lines() loads from a line at a time.
  static constexpr int kSteps = kWidestLoad / (kWidth * sizeof(Work));

  std::array<Work, kWidth> values;

  WS_KERNEL static Pack at(const Work* line, Count place) {
    return reinterpret_cast<const Pack*>(line)[place];
  }
};

template <Terms kTerms>
WS_KERNEL Scalar term(Scalar a, Scalar x) {
  return kTerms == Terms::sizes ? Scalar(magnitude(a) * magnitude(x)) : a * x;
}

/// Each output's sum is cut into parts, so that a product with few outputs still fills the device.
struct Parts {
  Count count;
  Count outputs;
  Scalar* subtotals;
  Sink sink;

  WS_KERNEL void put(Count part, Count i, Scalar sum) const {
    if (count == 1) return sink.put(i, sum);
    subtotals[part * outputs + i] = sum;
  }
};

Parts cut_into(Count wanted, Count outputs, const Buffer<Scalar>& scratch, Sink sink) {
  constexpr Count kMostParts = 4096;
  return {std::max<Count>(1, std::min({wanted, kMostParts, scratch.size() / outputs})), outputs,
          scratch.data(), sink};
}

void add_up(Queue& queue, Parts parts) {
  if (parts.count == 1) return;
  for_each_team(queue, parts.outputs, {lanes_for(static_cast<double>(parts.count) / 4)},
                [=] WS_KERNEL(Count i, const Team& team) {
                  Scalar sum = 0;
                  for (Count part = team.lane; part < parts.count; part += team.size)
                    sum += parts.subtotals[part * parts.outputs + i];
                  sum = team.combine<Add>(sum);
                  if (team.lane == 0) parts.sink.put(i, sum);
                });
}

/// The threads that a GPU is sure to hold at once. The CPU's figure is fixed, so that its sums are too.
Count threads_of(const Queue& queue) {
  return kOnGpu ? queue.width() / 2 : 64;
}

/// S x. A thread sums a few rows over a part of the lines.
template <int kWidth, Terms kTerms>
void combine_lines(Queue& queue, Lines s, const Work* x, const Buffer<Scalar>& scratch, Sink sink) {
  using Load = Pack<kWidth>;
  const Count packs = s.length / kWidth;
  const Count stretches = divide_up<Count>(packs, Load::kStretch);
  const Parts parts = cut_into(std::min(threads_of(queue) / stretches, s.count / (2 * Load::kLines)),
                               s.length, scratch, sink);
  const auto body = [=] WS_KERNEL(Count item) {
    const Count part = item / stretches;
    const Count first = item % stretches * Load::kStretch;
    const int held = Load::kStretch == 1 || first + Load::kStretch <= packs ? Load::kStretch
                                                                            : static_cast<int>(packs - first);
    const auto end = static_cast<Index>(s.count * (part + 1) / parts.count);
    const auto load = [&](Index line, int p) {
      std::array<Load, Load::kLines> loaded;
      for (int k = 0; k < Load::kLines; ++k)
        loaded[k] = Load::at(s[line + k < end ? line + k : end - 1], first + p);
      return loaded;
    };
    std::array<Scalar, std::size_t{Load::kStretch} * kWidth> sums{};
    auto line = static_cast<Index>(s.count * part / parts.count);
    // Asked for a turn ahead, since the compiler would otherwise save registers by loading as it goes.
    for (auto ahead = load(line, 0); line < end; line += Load::kLines) {
      std::array<Work, Load::kLines> weights;
      for (int k = 0; k < Load::kLines; ++k) weights[k] = line + k < end ? x[line + k] : Work{0};
      for (int p = 0; p < held; ++p) {
        const auto loaded = kOnGpu ? ahead : load(line, p);
        if (kOnGpu) ahead = load(line + Load::kLines, 0);
        for (int k = 0; k < Load::kLines; ++k) {
          for (int w = 0; w < kWidth; ++w)
            sums[p * kWidth + w] += term<kTerms>(loaded[k].values[w], weights[k]);
        }
      }
    }
    for (int i = 0; i < held * kWidth; ++i) parts.put(part, first * kWidth + i, sums[i]);
  };
  for_each(queue, stretches * parts.count, body, s.entries() / (stretches * parts.count));
  add_up(queue, parts);
}

/// Sᵀx. A team takes a part of a few lines, which share each load of x.
template <int kWidth, Terms kTerms>
void dot_lines(Queue& queue, Lines s, const Work* x, const Buffer<Scalar>& scratch, Sink sink) {
  using Load = Pack<kWidth>;
  constexpr Count kLanes = 32;
  const Count packs = s.length / kWidth;
  const Count groups = divide_up<Count>(s.count, kDotLines);
  const Parts parts = cut_into(std::min(threads_of(queue) / 2 / groups, packs / (4 * Load::kSteps * kLanes)),
                               s.count, scratch, sink);
  const Count share = divide_up(packs, parts.count * kLanes) * kLanes;
  const auto body = [=] WS_KERNEL(Count item, const Team& team) {
    const Count part = item % parts.count;
    const Count first = item / parts.count * kDotLines;
    const auto end = static_cast<Index>(std::min(packs, (part + 1) * share));
    std::array<Scalar, kDotLines> sums{};
    for (auto p = static_cast<Index>(part * share + team.lane); p < end; p += Load::kSteps * team.size) {
      std::array<Load, Load::kSteps> given;
      std::array<std::array<Load, kDotLines>, Load::kSteps> loaded;
      for (int step = 0; step < Load::kSteps; ++step) {
        const bool inside = step == 0 || p + step * team.size < end;
        const Index place = inside ? p + step * team.size : p;
        for (int k = 0; k < kDotLines; ++k)
          loaded[step][k] = Load::at(s[first + k < s.count ? first + k : first], place);
        given[step] = inside ? Load::at(x, place) : Load{};
      }
      for (int step = 0; step < Load::kSteps; ++step) {
        for (int w = 0; w < kWidth; ++w) {
          for (int k = 0; k < kDotLines; ++k)
            sums[k] += term<kTerms>(loaded[step][k].values[w], given[step].values[w]);
        }
      }
    }
    for (int k = 0; k < kDotLines; ++k) {
      const Scalar sum = team.combine<Add>(sums[k]);
      if (team.lane == 0 && first + k < s.count) parts.put(part, first + k, sum);
    }
  };
  for_each_team(queue, groups * parts.count, {lanes_for(static_cast<double>(packs) / Load::kSteps)}, body);
  add_up(queue, parts);
}

template <int kWidth, Terms kTerms>
void multiply_by_packs(Queue& queue, Lines s, bool transposed, const Work* x, const Buffer<Scalar>& scratch,
                       Sink sink) {
  if (transposed) return dot_lines<kWidth, kTerms>(queue, s, x, scratch, sink);
  combine_lines<kWidth, kTerms>(queue, s, x, scratch, sink);
}

bool is_aligned(const Work* values) {
  return reinterpret_cast<std::uintptr_t>(values) % kWidestLoad == 0;
}

}  // namespace

LineProducts::LineProducts(Queue& queue, Count entries)
    : queue_(queue), subtotals_(queue, std::min<Count>(entries / 32, kOnGpu ? 2 * queue.width() : 1 << 14)) {}

void LineProducts::multiply(Lines s, bool transposed, const Work* x, Sink sink, Terms terms) const {
  constexpr int kWidth = kWidestLoad / sizeof(Work);
  if (terms == Terms::sizes)
    return multiply_by_packs<1, Terms::sizes>(queue_, s, transposed, x, subtotals_, sink);
  if (s.length % kWidth == 0 && s.stride % kWidth == 0 && is_aligned(s.values) &&
      (!transposed || is_aligned(x)))
    return multiply_by_packs<kWidth, Terms::signed_values>(queue_, s, transposed, x, subtotals_, sink);
  multiply_by_packs<1, Terms::signed_values>(queue_, s, transposed, x, subtotals_, sink);
}

}  // namespace warmsolve::solvers::WS_TYPE
