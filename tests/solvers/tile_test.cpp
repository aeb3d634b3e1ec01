// Matrices of full 3 x 3 blocks, which are packed as tiles. They are large enough for that on a GPU.

#include <cmath>
#include <random>

#include "tests/solvers/fixture.hpp"

namespace warmsolve::solvers::test {
namespace {

using Tiles = OnEachDevice;
WS_TEST_ON_EACH_DEVICE(Tiles);

/// Diagonally dominant and not symmetric. Nodes have few or many neighbours, near and far, and the given
/// share of the values beside the diagonal is left out.
Triplets scattered_blocks(int nodes, double holes, unsigned seed) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<double> share;
  Triplets a{3 * nodes};
  for (int node = 0; node < nodes; ++node) {
    const int neighbours = node % 1000 == 7 ? 300 : 3 + static_cast<int>(random() % 4);
    for (int k = 0; k <= neighbours; ++k) {
      const int other = k == 2 ? static_cast<int>(random() % nodes) : (node + k) % nodes;
      for (int place = 0; place < 9; ++place) {
        const bool diagonal = k == 0 && place % 4 == 0;
        if (diagonal || share(random) >= holes)
          a.add(3 * node + place / 3, 3 * other + place % 3,
                diagonal ? 4.0 * neighbours : share(random) - 0.5);
      }
    }
  }
  return a;
}

SolveOptions gmres() {
  SolveOptions options = with("jacobi", 1e-12);
  options.method = "gmres";
  return options;
}

double bytes_an_entry(const System& system) {
  const MatrixInfo info = system.info().matrix;
  return static_cast<double>(info.packed_bytes) / static_cast<double>(info.entries);
}

/// Solves for a block of known columns, and for its first alone.
void expect_known_solutions(System& system, const Triplets& a, int columns, const SolveOptions& options,
                            double accuracy) {
  Vector x;
  Vector b;
  for (int k = 0; k < columns; ++k) {
    const Vector column = noise(a.n, k + 1);
    const Vector image = a * column;
    x.insert(x.end(), column.begin(), column.end());
    b.insert(b.end(), image.begin(), image.end());
  }
  const Vector first(x.begin(), x.begin() + a.n);
  EXPECT_LE(distance(solve(system, a * first, options).x, first), accuracy * norm(first));
  const Solution block = solve(system, b, options);
  EXPECT_EQ(block.report.block_width, columns);
  EXPECT_LE(distance(block.x, x), accuracy * norm(x));
}

TEST_P(Tiles, HoldBlocksThatAreFarApartUnevenOrIncomplete) {
  for (const auto& [nodes, holes, columns] : {std::tuple(6001, 0.0, 8), {6002, 0.05, 3}, {70001, 0.0, 2}}) {
    SCOPED_TRACE(nodes);
    const Triplets a = scattered_blocks(nodes, holes, nodes);
    expect_known_solutions(*upload(a), a, columns, gmres(), 1e-10);
  }
}

TEST_P(Tiles, ShareAnIndexAndTakeNewValues) {
  Triplets a{18000};
  for (int row = 0; row < a.n; ++row) {
    for (int k = 0; k < 18; ++k) {
      const int column = (row - row % 3 + k) % a.n;
      a.add(row, column, column == row ? 20.1 : std::sin(row + 0.3 * k));
    }
  }
  const auto system = upload(a);
  EXPECT_LT(bytes_an_entry(*system), 8.5);
  EXPECT_GT(bytes_an_entry(*upload(a.renumbered(1))), 10);
  for (std::size_t k = 0; k < a.values.size(); ++k) a.values[k] *= 1 + 0.1 * std::cos(static_cast<double>(k));
  system->update({bytes(a.values)});
  expect_known_solutions(*system, a, 5, gmres(), 1e-10);
}

TEST_P(Tiles, ServeMultigridWithAnyNumberOfModes) {
  Vector coordinates;
  const Triplets a = truss({18, 18, 18}, coordinates);
  Vector modes(std::size_t{4} * a.n);
  for (int i = 0; i < a.n; ++i) {
    modes[i % 3 * a.n + i] = 1;
    modes[3 * a.n + i] = coordinates[i / 3];
  }
  SystemInput rigid = input_of(a);
  rigid.coordinates = bytes(coordinates);
  rigid.axes = 3;
  SystemInput four = input_of(a);
  four.near_nullspace = bytes(modes);
  SolveOptions options = with("amg", 1e-11);
  options.block_size = 3;
  options.max_iterations = 150;
  for (const SystemInput& input : {rigid, four})
    expect_known_solutions(*device().create_system(input), a, 2, options, 1e-7);
}

}  // namespace
}  // namespace warmsolve::solvers::test
