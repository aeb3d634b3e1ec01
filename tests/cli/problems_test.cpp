#include "client/cli/problems/problems.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <vector>

namespace warmsolve::problems {
namespace {

using ::testing::ElementsAre;

std::vector<double> product(const io::SparseMatrix& matrix, const std::vector<double>& x) {
  std::vector<double> y(matrix.rows);
  matrix.for_each_entry([&](io::Index row, io::Index column, double value) { y[row] += value * x[column]; });
  return y;
}

double asymmetry(const io::SparseMatrix& matrix) {
  const io::DenseBlock dense = io::to_dense(matrix, "matrix");
  double largest = 0;
  matrix.for_each_entry([&](io::Index row, io::Index column, double value) {
    largest = std::max(largest, std::abs(value - dense.values[row * dense.rows + column]));
  });
  return largest;
}

TEST(Problems, LaplaciansHaveTheirStencils) {
  EXPECT_THAT(io::to_dense(laplace2d(2).matrix, "matrix").values,
              ElementsAre(4, -1, -1, 0, -1, 4, 0, -1, -1, 0, 4, -1, 0, -1, -1, 4));
  std::vector<double> centre(27);
  centre[13] = 1;
  std::vector<double> expected(27);
  expected[13] = 6;
  for (const int neighbour : {4, 10, 12, 14, 16, 22}) expected[neighbour] = -1;
  EXPECT_EQ(product(laplace3d(3).matrix, centre), expected);
}

TEST(Problems, EachIsRepeatableAndSymmetricOrNotAsItsPhysics) {
  for (const Kind& kind : kKinds) {
    const io::SparseMatrix matrix = kind.make(4).matrix;
    EXPECT_EQ(matrix, kind.make(4).matrix) << kind.name;
    EXPECT_EQ(asymmetry(matrix) == 0, kind.name != "convection" && kind.name != "cavity") << kind.name;
    EXPECT_NO_THROW(io::check_finite(kind.make(kind.smallest).matrix, kind.name));
  }
}

TEST(Problems, TheReservoirSpansDecades) {
  std::vector<double> diagonal;
  reservoir(16).matrix.for_each_entry([&](io::Index row, io::Index column, double value) {
    if (row == column) diagonal.push_back(value);
  });
  EXPECT_GT(std::ranges::max(diagonal) / std::ranges::min(diagonal), 1e4);
}

TEST(Problems, ARotationStrainsTheElasticCubeOnlyAtItsClamp) {
  const Problem cube = elasticity(3);
  const io::DenseBlock nodes = cube.coordinates.value_or(io::DenseBlock{});
  ASSERT_EQ(nodes.rows, 48);
  std::vector<double> rotation(cube.matrix.rows);
  for (std::int64_t node = 0; node < nodes.rows; ++node) {
    rotation[3 * node] = -nodes.values[nodes.rows + node];
    rotation[3 * node + 1] = nodes.values[node];
  }
  const std::vector<double> force = product(cube.matrix, rotation);
  for (std::int64_t node = 0; node < nodes.rows; ++node) {
    const double size = std::hypot(force[3 * node], force[3 * node + 1], force[3 * node + 2]);
    EXPECT_EQ(size > 1e-12, nodes.values[node] == 1) << node;
  }
}

TEST(Problems, TheCavityIsDrivenByItsLidAndItsHeat) {
  const Problem flow = cavity(3);
  std::vector<double> expected(36);
  expected[4 * 4 + 2] = 0.25;
  expected[7 * 4 + 0] = 1.0 / 9;
  EXPECT_EQ(flow.rhs, (io::DenseBlock{36, 1, expected}));

  // A unit u at the centre: its diffusion, its advection of heat, and the vorticity at the floor and the lid.
  std::vector<double> push(36);
  push[16] = 1;
  std::vector<double> response(36);
  response[16] = 4;
  response[19] = 0.25;
  response[6] = 2;
  response[30] = -2;
  EXPECT_EQ(product(flow.matrix, push), response);
}

}  // namespace
}  // namespace warmsolve::problems
