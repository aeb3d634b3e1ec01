#include <cmath>
#include <numbers>
#include <numeric>
#include <random>
#include <vector>

#include "client/cli/problems/problems.hpp"
#include "client/cli/problems/row_builder.hpp"

namespace warmsolve::problems {
namespace {

/// n cells along each axis, numbered with the last axis running fastest.
struct Grid {
  int axes;
  std::int64_t n;

  [[nodiscard]] std::int64_t stride(int axis) const { return axis == axes - 1 ? 1 : n * stride(axis + 1); }
  [[nodiscard]] std::int64_t cells() const { return n * stride(0); }
  [[nodiscard]] std::int64_t position(std::int64_t cell, int axis) const { return cell / stride(axis) % n; }
};

struct Face {
  std::int64_t cell;
  int axis;
  int side;                               ///< -1 or +1 along the axis.
  std::optional<std::int64_t> neighbour;  ///< Absent at a wall, where the value is held at 0.
};

/// Each row balances the flow through its cell's faces: weight(face) times the difference across the face.
template <class Weight>
Problem balance(const Grid& grid, Weight weight) {
  RowBuilder rows(grid.cells(), 2 * grid.axes + 1);
  for (std::int64_t cell = 0; cell < grid.cells(); ++cell) {
    double diagonal = 0;
    for (int axis = 0; axis < grid.axes; ++axis) {
      for (const int side : {-1, 1}) {
        Face face{cell, axis, side};
        const std::int64_t beyond = grid.position(cell, axis) + side;
        if (beyond >= 0 && beyond < grid.n) face.neighbour = cell + side * grid.stride(axis);
        const double flow = weight(face);
        diagonal += flow;
        if (face.neighbour) rows.add(*face.neighbour, -flow);
      }
    }
    rows.add(cell, diagonal);
    rows.end_row();
  }
  return {std::move(rows).finish()};
}

/// White noise under a Gaussian blur 2 cells wide, mirrored at the walls; not normalised.
std::vector<double> correlated_noise(const Grid& grid) {
  constexpr int kReach = 8;
  std::array<double, kReach + 1> kernel{};
  for (int distance = 0; distance <= kReach; ++distance)
    kernel[distance] = std::exp(-distance * distance / 8.0);

  std::mt19937_64 random(grid.n);
  std::normal_distribution<double> normal;
  std::vector<double> field(grid.cells());
  for (double& value : field) value = normal(random);

  std::vector<double> blurred(field.size());
  for (int axis = 0; axis < grid.axes; ++axis) {
    const std::int64_t stride = grid.stride(axis);
    for (std::int64_t cell = 0; cell < grid.cells(); ++cell) {
      const std::int64_t here = grid.position(cell, axis);
      blurred[cell] = 0;
      for (int step = -kReach; step <= kReach; ++step) {
        std::int64_t there = here + step;
        while (there < 0 || there >= grid.n) there = (there < 0 ? -1 : 2 * grid.n - 1) - there;
        blurred[cell] += kernel[std::abs(step)] * field[cell + (there - here) * stride];
      }
    }
    field.swap(blurred);
  }
  return field;
}

std::vector<double> permeability(const Grid& grid) {
  constexpr double kLogDeviation = 2.5;
  std::vector<double> field = correlated_noise(grid);
  const auto cells = static_cast<double>(field.size());
  const double mean = std::reduce(field.begin(), field.end()) / cells;
  for (double& value : field) value -= mean;
  const double deviation =
      std::sqrt(std::inner_product(field.begin(), field.end(), field.begin(), 0.0) / cells);
  for (double& value : field) value = std::exp(kLogDeviation * value / deviation);
  return field;
}

double velocity(const Grid& grid, std::int64_t cell, int axis) {
  const auto angle = [&](int along) {
    return std::numbers::pi * (static_cast<double>(grid.position(cell, along)) + 0.5) /
           static_cast<double>(grid.n);
  };
  if (axis == 0) return std::sin(angle(0)) * std::cos(angle(1));
  if (axis == 1) return -std::cos(angle(0)) * std::sin(angle(1));
  return 0.3 * std::sin(angle(0) + angle(1)) * std::sin(angle(2));
}

}  // namespace

Problem laplace2d(std::int64_t n) {
  return balance({2, n}, [](const Face&) { return 1.0; });
}

Problem laplace3d(std::int64_t n) {
  return balance({3, n}, [](const Face&) { return 1.0; });
}

// In these two, a wall lies half a cell from the centre, so it conducts twice as well.

Problem reservoir(std::int64_t n) {
  const Grid grid{3, n};
  const std::vector<double> k = permeability(grid);
  return balance(grid, [&](const Face& face) {
    return 2 / (1 / k[face.cell] + (face.neighbour ? 1 / k[*face.neighbour] : 0));
  });
}

Problem convection(std::int64_t n) {
  const Grid grid{3, n};
  return balance(grid, [&](const Face& face) {
    const double inflow = std::max(0.0, -face.side * velocity(grid, face.cell, face.axis));
    return (face.neighbour ? 1 : 2) + inflow;
  });
}

}  // namespace warmsolve::problems
