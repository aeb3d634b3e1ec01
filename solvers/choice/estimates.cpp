#include "solvers/choice/estimates.hpp"

#include <algorithm>
#include <cmath>

namespace warmsolve::solvers {
namespace {

/// Work on the device: each kernel has a least time, and the rest is memory traffic.
struct Load {
  double kernels = 0;
  double bytes = 0;

  [[nodiscard]] double ms(const Speeds& speeds) const {
    return kernels * speeds.kernel_ms + bytes / speeds.bytes_per_ms;
  }
};

struct Sizes {
  explicit Sizes(const Traits& traits)
      : rows(static_cast<double>(traits.info.rows)),
        entries(static_cast<double>(traits.info.entries)),
        parts(traits.is_complex() ? 2 : 1),
        matrix(static_cast<double>(traits.info.packed_bytes)),
        vector(rows * static_cast<double>(scalar_bytes(traits.info.scalar_type))) {}

  double rows;
  double entries;
  double parts;   ///< Of a scalar.
  double matrix;  ///< In bytes, like `vector`.
  double vector;
};

Load method_step(const std::string& method, const Sizes& size) {
  if (method == "cg") return {3, size.matrix + 12 * size.vector};
  if (method == "minres") return {3.8, size.matrix + 16 * size.vector};
  if (method == "bicgstab") return {5.5, 2 * size.matrix + 27 * size.vector};
  return {5.2, size.matrix + 40 * size.vector};
}

/// Where nothing shows that Jacobi is slow, this is hopeful, since a trial costs little.
double jacobi_steps(const Traits& traits, const Sizes& size) {
  if (traits.has_zero_diagonal()) return 10 * size.rows;
  if (traits.dominance <= 0.9 || !traits.has_smooth_modes()) return 4;
  // The sum goes as the least eigenvalue where every row has its share of it, but as that one's root where
  // only a mesh's boundary has. A large system is not worth a trial on the chance of the former.
  const double by_sum =
      std::max(15 / std::sqrt(traits.mean_row_sum), size.rows > 1e5 ? 2.2 / traits.mean_row_sum : 0);
  // Steps go with the graph's diameter, and the links of a hub leave few nodes far from it.
  const double hub_links = traits.has_hubs() ? static_cast<double>(traits.info.longest_row) : 0;
  return std::min(by_sum, 10 * std::sqrt(size.rows / (1 + hub_links / 5)));
}

struct Preconditioning {
  Load setup;
  Load application;
  double applications;  ///< In a solve.
};

/// Its iterations are put on the low side, so that it is tried before a factorisation is analysed.
Preconditioning multigrid(const Traits& traits, const Sizes& size) {
  const auto inverted = static_cast<double>(std::min(traits.info.rows, traits.largest_inverted));
  const double inversion = traits.speeds.gpu ? 0 : 3 * size.parts * size.parts * std::pow(inverted, 3);
  if (inverted == size.rows)
    return {{0.8 * size.parts * inverted, inversion}, {1, 8 * size.parts * inverted * inverted}, 1};
  const double effort = traits.may_be_definite() ? 1 : 1.3;
  const bool suits =
      traits.has_smooth_modes() ? !(traits.info.hermitian && traits.indefinite) : traits.dominance <= 1.5;
  // A CPU is bound by its arithmetic on the coarse levels, the dense one above all.
  const double cycle_bytes = (22 * size.entries + 100 * size.rows) * (traits.speeds.gpu ? 1 : 1.4) +
                             (traits.speeds.gpu ? 0 : 6 * inverted * inverted);
  // A CPU spends more on forming aggregates and patterns than on the entries' arithmetic.
  const double setup_bytes = traits.speeds.gpu ? 4500 * size.entries : 11000 * size.rows + 600 * size.entries;
  // One block takes a long row, in every pass of the set-up.
  return {{900 * effort + 0.2 * static_cast<double>(traits.info.longest_row),
           effort * size.parts * setup_bytes + inversion / 2},
          {effort * (1.5 + 1.8 * std::log10(size.rows / 100)), effort * size.parts * cycle_bytes},
          suits ? 8 : 100 + std::sqrt(size.rows) * (traits.indefinite ? 10 : 0.5)};
}

Preconditioning preconditioning(const std::string& name, const Traits& traits, const Sizes& size) {
  const double steps = jacobi_steps(traits, size);
  if (name == "amg") return multigrid(traits, size);
  if (name == "chebyshev")
    return {
        {30, 30 * size.matrix + 500 * size.entries}, {3.3, 4 * (size.matrix + 4 * size.vector)}, steps / 4};
  if (name == "none" || name == "jacobi" || name == "block-jacobi") return {{}, {}, steps};
  // Incomplete factors are nearly exact where the graph is nearly a forest. Elsewhere sweeps seldom beat both
  // multigrid and a factorisation, so they come after those.
  const bool forest = size.entries < 3 * size.rows && !traits.has_zero_diagonal() &&
                      !(traits.info.hermitian && traits.indefinite);
  // A GPU's sweeps wait for each other's rows. Neighbours in a narrow band form a chain about this long.
  const double chain = traits.speeds.gpu ? size.rows / std::max(1.0, traits.mean_span / 2) : 0;
  return {
      {600 + 3 * (static_cast<double>(traits.info.longest_row) + chain), 5000 * size.parts * size.entries},
      {12 + 0.15 * chain, 3 * size.matrix + 8 * size.vector},
      forest ? 2 : 3000 + 30 * std::sqrt(size.rows)};
}

}  // namespace

bool Traits::resembles(const Traits& other) const {
  return has_smooth_modes() == other.has_smooth_modes() && (dominance <= 0.9) == (other.dominance <= 0.9) &&
         (dominance <= 1.5) == (other.dominance <= 1.5);
}

Estimate estimate_iterative(const Traits& traits, const Route& route) {
  constexpr Load kRecording{120, 0};
  const Sizes size(traits);
  const Preconditioning pc = preconditioning(route.preconditioner, traits, size);
  const double uses = route.method == "bicgstab" ? 2 : 1;
  // A small matrix's set-up and iterations are both bound by latency.
  const bool idles = traits.speeds.gpu && is_dear(route.preconditioner) && size.entries < 400'000;
  return {kRecording.ms(traits.speeds) + pc.setup.ms(traits.speeds),
          method_step(route.method, size).ms(traits.speeds) + uses * pc.application.ms(traits.speeds),
          std::max(1.0, pc.applications / (route.preconditioner == "amg" ? uses : 1)), 0,
          idles ? pc.setup.ms(traits.speeds) : 0};
}

Estimate estimate_direct(const Traits& traits, Factoring factoring, const direct::Cost& cost) {
  const Sizes size(traits);
  const double values = size.parts * static_cast<double>(cost.entries);
  const double flops = size.parts * size.parts * cost.flops;
  if (by_cudss(factoring)) {
    const bool mirrored = factoring == Factoring::cudss && (traits.info.hermitian || traits.info.symmetric);
    // A solve waits on the chain of separators, whose length goes with the root of a triangle's entries.
    const double triangle = static_cast<double>(cost.entries) / (mirrored ? 1 : 2);
    const double analysis = 8 + 1.3e-3 * size.rows + 6e-5 * size.entries;
    return {analysis + 0.6 + 5e-7 * values + 3e-10 * flops,
            0.06 + 3e-4 * std::sqrt(triangle) + 16 * values / traits.speeds.bytes_per_ms, 1, analysis,
            analysis};
  }
  // MUMPS's time varies about twofold with the host and its BLAS. Where there is a GPU, the worse is assumed.
  const double host = traits.speeds.gpu ? 1 : 0.45;
  const double row_ms = traits.speeds.gpu ? 5e-4 : 1.1e-4;
  const double analysis = host * (0.2 + 6e-4 * size.rows + 6e-5 * size.entries);
  return {analysis + host * (0.2 + 2e-3 * size.rows + 2.5e-5 * values) + 2e-8 * flops,
          host * 0.05 + row_ms * size.rows + 1e-6 * values, 1, analysis};
}

Ageing ageing_of(const Traits& traits, const Route& route) {
  if (route.is_direct()) return {HUGE_VAL, HUGE_VAL};
  const Load setup = preconditioning(route.preconditioner, traits, Sizes(traits)).setup;
  const double rebuild = setup.ms(traits.speeds) / estimate_iterative(traits, route).step_ms;
  const bool has_symbolic_half =
      route.preconditioner != "chebyshev" && traits.info.rows > traits.largest_inverted;
  return {(has_symbolic_half ? 0.5 : 1) * rebuild, rebuild};
}

direct::Cost guess_factor_cost(const Traits& traits) {
  const Sizes size(traits);
  // As for a mesh in two dimensions. But where a large one is numbered plane by plane, half of a row's span
  // is a separator, whose dense block shows a third dimension.
  const double separator = traits.mean_span / 2;
  const bool by_planes = size.rows > 2e4 && separator < 2 * std::pow(size.rows, 2.0 / 3);
  const double planar =
      std::min(size.rows * size.rows, size.entries * std::max(1.0, 0.3 * std::log2(size.rows)));
  const double entries = std::max(planar, by_planes ? 5 * separator * separator : 0);
  return {.entries = static_cast<std::int64_t>(entries),
          .flops = std::min(5 * entries, size.rows * size.rows) * entries / size.rows};
}

}  // namespace warmsolve::solvers
