#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "client/io/arrays.hpp"

// Model problems on a grid of n points a side. The same n always gives the same problem.
namespace warmsolve::problems {

struct Problem {
  io::SparseMatrix matrix;  ///< csr, with sorted rows.
  std::optional<io::DenseBlock> rhs;
  std::optional<io::DenseBlock> coordinates;
};

/// The 5- and 7-point Laplacians with Dirichlet walls.
Problem laplace2d(std::int64_t n);
Problem laplace3d(std::int64_t n);

/// Pressure in a cube of log-normal permeability, which spans many decades.
Problem reservoir(std::int64_t n);

/// Diffusion in a recirculating flow at a cell Peclet number of 1, upwinded. Nonsymmetric.
Problem convection(std::int64_t n);

/// A cube of n³ trilinear bricks of varying stiffness, clamped on one face; 3 unknowns a node.
Problem elasticity(std::int64_t n);

/// The first Newton system of a lid- and heat-driven cavity in velocity-vorticity form; 4 unknowns a node.
Problem cavity(std::int64_t n);

struct DenseWindow {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t first_row = 0;
  std::int64_t first_column = 0;
};

/// Writes part of the matrix 1 / (1 + |i - j|) with 2 on its diagonal, one column after another. At any size
/// it is symmetric, definite and well conditioned.
template <class Real>
void fill_dense(const DenseWindow& window, std::span<Real> values);
inline constexpr std::string_view kDense = "dense";
inline constexpr std::int64_t kLargestDense = 1 << 16;

struct Kind {
  std::string_view name;
  Problem (*make)(std::int64_t n);
  std::int64_t smallest;
  std::int64_t largest;  ///< The last n whose entries can be counted in 32 bits.
};

inline constexpr std::array kKinds{
    Kind{"laplace2d", laplace2d, 1, 20724}, Kind{"laplace3d", laplace3d, 1, 674},
    Kind{"reservoir", reservoir, 2, 674},   Kind{"elasticity", elasticity, 1, 206},
    Kind{"convection", convection, 1, 674}, Kind{"cavity", cavity, 3, 8919},
};

}  // namespace warmsolve::problems
