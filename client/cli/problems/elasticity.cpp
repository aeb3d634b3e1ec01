#include <algorithm>
#include <random>
#include <vector>

#include "client/cli/problems/problems.hpp"
#include "client/cli/problems/row_builder.hpp"

namespace warmsolve::problems {
namespace {

constexpr double kPoisson = 0.3;
constexpr double kLambda = kPoisson / ((1 + kPoisson) * (1 - 2 * kPoisson));
constexpr double kMu = 1 / (2 * (1 + kPoisson));

using Point = std::array<std::int64_t, 3>;

/// Calls visit(point) from `first` to `last` inclusive, with the last axis running fastest.
template <class Visit>
void for_each_point(const Point& first, const Point& last, Visit visit) {
  for (Point p = first; p[0] <= last[0]; ++p[0]) {
    for (p[1] = first[1]; p[1] <= last[1]; ++p[1]) {
      for (p[2] = first[2]; p[2] <= last[2]; ++p[2]) visit(p);
    }
  }
}

/// ∫ ∂N_p/∂x_i ∂N_q/∂x_j over the unit brick at `brick`, which is a product of one integral an axis.
double gradient_product(const Point& brick, const Point& p, int i, const Point& q, int j) {
  double product = 1;
  for (int axis = 0; axis < 3; ++axis) {
    const double p_slope = p[axis] == brick[axis] ? -1 : 1;
    const double q_slope = q[axis] == brick[axis] ? -1 : 1;
    if (axis != i && axis != j) {
      product *= p_slope == q_slope ? 1.0 / 3 : 1.0 / 6;
    } else {
      product *= (axis == i ? p_slope : 0.5) * (axis == j ? q_slope : 0.5);
    }
  }
  return product;
}

/// The force along i at corner p for a unit move along j of corner q, in a brick of unit modulus.
double brick_stiffness(const Point& brick, const Point& p, int i, const Point& q, int j) {
  double shear = gradient_product(brick, p, j, q, i);
  for (int axis = 0; i == j && axis < 3; ++axis) shear += gradient_product(brick, p, axis, q, axis);
  return kLambda * gradient_product(brick, p, i, q, j) + kMu * shear;
}

class Cube {
 public:
  explicit Cube(std::int64_t n) : n_(n), modulus_(n * n * n) {
    std::mt19937_64 random(n);
    std::uniform_real_distribution<double> uniform(1, 10);
    for (double& modulus : modulus_) modulus = uniform(random);
  }

  /// The nodes at x = 0 are clamped, and have no number.
  [[nodiscard]] std::int64_t nodes() const { return n_ * (n_ + 1) * (n_ + 1); }
  [[nodiscard]] std::int64_t number(const Point& p) const {
    return ((p[0] - 1) * (n_ + 1) + p[1]) * (n_ + 1) + p[2];
  }

  /// Sums over the bricks that have both nodes as corners.
  [[nodiscard]] double stiffness(const Point& p, int i, const Point& q, int j) const {
    Point first{};
    Point last{};
    for (int axis = 0; axis < 3; ++axis) {
      first[axis] = std::max({p[axis] - 1, q[axis] - 1, std::int64_t{0}});
      last[axis] = std::min({p[axis], q[axis], n_ - 1});
    }
    double sum = 0;
    for_each_point(first, last, [&](const Point& brick) {
      sum += modulus_[(brick[0] * n_ + brick[1]) * n_ + brick[2]] * brick_stiffness(brick, p, i, q, j);
    });
    return sum;
  }

 private:
  std::int64_t n_;
  std::vector<double> modulus_;
};

}  // namespace

Problem elasticity(std::int64_t n) {
  const Cube cube(n);
  const Point first_free{1, 0, 0};
  RowBuilder rows(3 * cube.nodes(), 81);
  io::DenseBlock coordinates{cube.nodes(), 3, std::vector<double>(3 * cube.nodes())};
  for_each_point(first_free, {n, n, n}, [&](const Point& p) {
    Point first{};
    Point last{};
    for (int axis = 0; axis < 3; ++axis) {
      coordinates.values[axis * cube.nodes() + cube.number(p)] = static_cast<double>(p[axis]);
      first[axis] = std::max(p[axis] - 1, first_free[axis]);
      last[axis] = std::min(p[axis] + 1, n);
    }
    for (int i = 0; i < 3; ++i) {
      for_each_point(first, last, [&](const Point& q) {
        for (int j = 0; j < 3; ++j) rows.add(3 * cube.number(q) + j, cube.stiffness(p, i, q, j));
      });
      rows.end_row();
    }
  });
  return {.matrix = std::move(rows).finish(), .coordinates = std::move(coordinates)};
}

}  // namespace warmsolve::problems
