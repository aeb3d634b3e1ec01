#include "tests/solvers/typed.hpp"

#include <cstring>
#include <limits>

namespace warmsolve::solvers::test {
namespace {

template <class Real>
Raw encode_as(const Values& values, bool complex) {
  std::vector<Real> parts;
  for (const Complex& value : values) {
    parts.push_back(static_cast<Real>(value.real()));
    if (complex) parts.push_back(static_cast<Real>(value.imag()));
  }
  return {bytes(parts).begin(), bytes(parts).end()};
}

template <class Real>
Values decode_as(const Raw& raw, bool complex) {
  Values values;
  const std::size_t step = (complex ? 2 : 1) * sizeof(Real);
  for (std::size_t at = 0; at < raw.size(); at += step) {
    std::array<Real, 2> parts{};
    std::memcpy(parts.data(), &raw[at], step);
    values.emplace_back(parts[0], parts[1]);
  }
  return values;
}

/// Compressed rows.
struct Arrays {
  std::vector<std::int32_t> offsets{0};
  std::vector<std::int32_t> columns;
  Raw values;
  MatrixShape shape;

  /// It rounds `a` to the type.
  Arrays(Sparse& a, const Scalars& scalars) {
    Values all;
    for (auto& row : a) {
      for (auto& [j, value] : row) {
        value = scalars.rounded({value}).front();
        columns.push_back(j);
        all.push_back(value);
      }
      offsets.push_back(static_cast<std::int32_t>(all.size()));
    }
    values = encode(all, scalars);
    shape = {Layout::csr, IndexType::int32, scalars.type, std::ssize(a), std::ssize(a), std::ssize(all)};
  }
};

}  // namespace

Raw encode(const Values& values, const Scalars& scalars) {
  return (scalars.single ? encode_as<float> : encode_as<double>)(values, scalars.complex);
}

Values decode(const Raw& raw, const Scalars& scalars) {
  return (scalars.single ? decode_as<float> : decode_as<double>)(raw, scalars.complex);
}

Values Scalars::rounded(const Values& values) const {
  return decode(encode(values, *this), *this);
}

TypedSystem::TypedSystem(Device& device, const Scalars& kind, Sparse matrix, Sparse preconditioning)
    : scalars(kind), a(std::move(matrix)) {
  const Arrays first(a, scalars);
  const Arrays second(preconditioning, scalars);
  SystemInput input{first.shape, bytes(first.offsets), bytes(first.columns), first.values};
  if (!preconditioning.empty())
    input.preconditioning = {second.shape, bytes(second.offsets), bytes(second.columns), second.values};
  system = device.create_system(input);
}

UpdateReport TypedSystem::update(Sparse matrix, UpdateSetup setup) {
  a = std::move(matrix);
  return system->update({.values = Arrays(a, scalars).values, .setup = setup});
}

Values TypedSystem::row_sums(Orientation orientation) const {
  Raw sums = encode(Values(a.size()), scalars);
  system->row_sums(sums, orientation);
  return decode(sums, scalars);
}

TypedSolution TypedSystem::solve(const Values& b, const SolveOptions& options, const Values& guess) const {
  Raw x = encode(Values(b.size(), std::numeric_limits<double>::quiet_NaN()), scalars);
  const Raw raw_b = encode(b, scalars);
  const Raw raw_guess = encode(guess, scalars);
  const SolveReport report = system->solve({std::ssize(b) / std::ssize(a), raw_b, raw_guess, x}, options, {});
  return {report.columns.front(), decode(x, scalars), report};
}

TypedSolution TypedSystem::expect_solved(const Values& b, const Values& exact,
                                         const SolveOptions& options) const {
  TypedSolution solution = solve(b, options);
  const double rtol = options.rtol.value_or(scalars.single ? 1e-5 : 1e-8);
  const double residual = length(minus(b, times(a, solution.x)));
  const double rounding = 4 * scalars.epsilon() * size_of_terms(a, solution.x);
  EXPECT_EQ(solution.reason, StopReason::rtol) << solution.message;
  EXPECT_NEAR(solution.residual_norm, residual, rounding + 1e-3 * residual);
  if (options.norm == Norm::true_residual) {
    EXPECT_LE(residual, rtol * length(b) + rounding);
  }
  EXPECT_LE(length(minus(solution.x, exact)), 100 * rtol * length(exact));
  return solution;
}

}  // namespace warmsolve::solvers::test
