#include "solvers/precond/amg/cycle.hpp"

#include <array>
#include <cmath>
#include <numbers>

#include "solvers/matrix/product.hpp"

namespace warmsolve::solvers::WS_DEVICE {
namespace {

template <class Work>
struct Term {
  const Work* vector = nullptr;
  Work weight = 1;
};

/// y = M x + v + `own` times x's vector: every step of a cycle is this one kernel. Given `dot`, it also
/// leaves there the product of y with v's vector.
template <class Work>
void combine(Queue& queue, Work* y, const Packed& m, Term<Work> x, Term<Work> v = {}, Work own = 0,
             double* dot = nullptr) {
  const auto row = [=] WS_KERNEL(Index i, Work product, Work beside) -> Sums<1> {
    const Work value = x.weight * product + v.weight * beside + (own != 0 ? own * x.vector[i] : 0);
    y[i] = value;
    return {static_cast<double>(value) * beside};
  };
  if (dot == nullptr) return multiply(queue, m, x.vector, v.vector, row);
  multiply<Sums<1>>(queue, m, x.vector, v.vector, row,
                    [=] WS_KERNEL(const Sums<1>& total) { *dot = total[0]; });
}

/// The reciprocal roots of the Chebyshev polynomial on the part of the spectrum that coarser levels miss.
std::vector<double> chebyshev_weights(int sweeps, double largest_eigenvalue) {
  const double high = knob("HIGH", 1.05) * largest_eigenvalue;
  const double low = high * (sweeps == 1   ? knob("LOW1", 0.25)
                             : sweeps == 2 ? knob("LOW2", 0.12)
                                           : knob("LOW3", 0.08));
  std::vector<double> weights;
  weights.reserve(sweeps);
  for (int k = 0; k < sweeps; ++k) {
    weights.push_back(2 / (high + low + (high - low) * std::cos(std::numbers::pi * (k + 0.5) / sweeps)));
  }
  return weights;
}

template <class Work>
Buffer<Work> divided(Queue& queue, const Buffer<Scalar>& values, double divisor) {
  return tabulate<Work>(queue, values.size(),
                        [=, values = values.data()] WS_KERNEL(Index i) { return values[i] / divisor; });
}

}  // namespace

template <class Work>
Cycle<Work>::Cycle(Queue& queue, Hierarchy hierarchy, double typical_scale, std::optional<int> sweeps)
    : queue_(queue), scale_(divided<Work>(queue, hierarchy.scale, typical_scale)) {
  for (Level& level : hierarchy.levels) {
    const Index n = level.rows;
    auto weights = chebyshev_weights(
        sweeps.value_or(stages_.empty()       ? (level.block_size > 1 ? knob("BSW0", 2) : knob("SW0", 1))
                        : stages_.size() == 1 ? knob("SW1", 1)
                                              : knob("SW2", 2)),
        level.largest_eigenvalue);
    stages_.push_back({std::move(level), std::move(weights), {queue, n}, {queue, n}, {queue, n}, {queue, n}});
  }
}

template <class Work>
Port Cycle<Work>::port() const {
  return StagedPort<Work>{scale_.data(), stages_.front().in.data(), stages_.front().out.data()};
}

template <class Work>
void Cycle<Work>::apply(double* dot) {
  descend(0, dot);
}

template <class Work>
void Cycle<Work>::descend(std::size_t depth, double* dot) {
  const Stage& stage = stages_[depth];
  const Packed& a = stage.level.matrix;
  const Work* f = stage.in.data();
  if (stage.level.inverted) return combine<Work>(queue_, stage.out.data(), a, {f}, {f, 0}, 0, dot);

  // The first step from zero is only a multiple of f, so it is never stored.
  Term<Work> x{f, static_cast<Work>(stage.weights.front())};
  const auto unused = [&] {
    return x.vector == stage.spare.data() ? stage.other_spare.data() : stage.spare.data();
  };
  // x += w (f - A x)
  const auto smooth = [&](double weight, Work* into, double* dot_with_f) {
    const auto w = static_cast<Work>(weight);
    combine<Work>(queue_, into, a, {x.vector, -w * x.weight}, {f, w}, x.weight, dot_with_f);
    x = {into};
  };

  for (std::size_t k = 1; k < stage.weights.size(); ++k) smooth(stage.weights[k], unused(), nullptr);
  if (depth + 1 < stages_.size()) {
    const Stage& coarse = stages_[depth + 1];
    Work* work = unused();
    combine<Work>(queue_, work, a, {x.vector, -x.weight}, {f});  // The residual.
    combine<Work>(queue_, coarse.in.data(), stage.level.restriction, {work});
    descend(depth + 1, nullptr);
    combine<Work>(queue_, work, stage.level.prolongation,
                  {coarse.out.data(), static_cast<Work>(knob("OVER", 1))}, x);
    x = {work};
  }
  for (std::size_t k = stage.weights.size() - 1; k > 0; --k) smooth(stage.weights[k], unused(), nullptr);
  smooth(stage.weights.front(), stage.out.data(), dot);
}

/// Two steps of the power method, from noise.
template <class Work>
double Cycle<Work>::amplification() {
  const Index n = stages_.front().level.rows;
  Work* in = stages_.front().in.data();
  const Work* out = stages_.front().out.data();
  for_each(queue_, n, [=] WS_KERNEL(Index i) { in[i] = static_cast<Work>(noise(i)); });
  descend(0, nullptr);
  const double size = norm(queue_, out, n);
  if (size == 0) return 0;
  for_each(queue_, n, [=] WS_KERNEL(Index i) { in[i] = static_cast<Work>(out[i] / size); });
  descend(0, nullptr);
  return norm(queue_, out, n);
}

template <class Work>
void Cycle<Work>::narrow() {
  for (Stage& stage : stages_) {
    if (stage.level.inverted) continue;
    for (Packed* matrix : {&stage.level.matrix, &stage.level.restriction, &stage.level.prolongation}) {
      if (matrix->rows > 0) narrow_to_half(queue_, *matrix);
    }
  }
}

template <class Work>
void Cycle<Work>::describe(PreconditionerInfo& info) const {
  constexpr std::array kPrecisionNames{"half", "single", "double"};
  const Level& finest = stages_.front().level;
  for (const Stage& stage : stages_) {
    const Level& level = stage.level;
    if (knob("V", 0))
      printf("  rows %d nnz %ld slots A %ld R %ld P %ld high %ld %ld %ld\n", level.rows, level.entries,
             level.matrix.low.size(), level.restriction.low.size(), level.prolongation.low.size(),
             level.matrix.high.size(), level.restriction.high.size(), level.prolongation.high.size());
    info.levels.push_back({level.rows, level.entries, level.block_size,
                           kPrecisionNames[static_cast<int>(level.matrix.precision)]});
    info.grid_complexity += static_cast<double>(level.rows) / finest.rows;
    info.operator_complexity +=
        static_cast<double>(level.entries) / static_cast<double>(std::max<Count>(finest.entries, 1));
  }
}

template class Cycle<float>;
template class Cycle<Scalar>;

}  // namespace warmsolve::solvers::WS_DEVICE
