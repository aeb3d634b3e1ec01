// Single precision and complex numbers, through the client and the daemon.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <complex>

#include "client/conversion.hpp"
#include "tests/support/served.hpp"

namespace warmsolve::testing {
namespace {

using namespace std::complex_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Wide = std::complex<double>;
using Column = std::vector<Wide>;

static_assert(std::is_convertible_v<const std::vector<float>&, Numbers>);
static_assert(!std::is_convertible_v<std::vector<int>&, Numbers>);
static_assert(!std::is_convertible_v<const std::vector<double>&, MutableNumbers>);
static_assert(!std::is_convertible_v<std::vector<double>, MutableNumbers>, "a temporary would lose x");
static_assert(!std::is_convertible_v<Numbers, MutableNumbers>);

constexpr std::array kTypes{v1::SCALAR_TYPE_FLOAT64, v1::SCALAR_TYPE_FLOAT32, v1::SCALAR_TYPE_COMPLEX128,
                            v1::SCALAR_TYPE_COMPLEX64};
/// Odd, so that a second column of floats is aligned to 4 bytes only.
constexpr int kRows = 21;

OwnedNumbers as(v1::ScalarType type, const Column& values) {
  return with_scalar(type, [&]<class T>(T /*zero*/) {
    std::vector<T> typed(values.size());
    std::ranges::transform(values, typed.begin(), [](Wide value) {
      if constexpr (Complex<T>) {
        return T(value);
      } else {
        return static_cast<T>(value.real());
      }
    });
    return OwnedNumbers(std::move(typed));
  });
}

Column widened(Numbers numbers) {
  return numbers.visit([](auto values) { return Column(values.begin(), values.end()); });
}

double distance(const Column& a, const Column& b) {
  double squares = 0;
  for (std::size_t i = 0; i < a.size(); ++i) squares += std::norm(a[i] - b.at(i));
  return std::sqrt(squares);
}

/// A tridiagonal matrix with constant diagonals, and its arithmetic.
struct Band {
  Wide below = -1;
  Wide diagonal = 4;
  Wide above = -1;

  [[nodiscard]] Column times(const Column& x) const {
    Column b(x.size());
    for (std::size_t i = 0; i < x.size(); ++i) {
      b[i] = diagonal * x[i] + (i % kRows > 0 ? below * x[i - 1] : 0) +
             (i % kRows < kRows - 1 ? above * x[i + 1] : 0);
    }
    return b;
  }

  [[nodiscard]] Session upload(const Client& client, v1::ScalarType type, Numbers nullspace = {}) const {
    const Csr pattern = tridiagonal(kRows);
    Column values(pattern.values.size());
    for (std::size_t k = 0; k < values.size(); ++k) values[k] = std::array{diagonal, above, below}.at(k % 3);
    const OwnedNumbers typed = as(type, values);
    SystemView view = pattern.view();
    view.values = typed.view;
    view.nullspace = nullspace;
    return client.find_or_upload(view);
  }
};

Band band_for(v1::ScalarType type) {
  return is_complex(type) ? Band{-1.0 + 0.5i, 4.0 + 1i, -0.5 - 1i} : Band{-1, 4, -0.5};
}

/// Small integers, so that products are exact in either precision.
Column solution(bool complex, int columns = 1) {
  Column x(std::size_t{kRows} * columns);
  for (int i = 0; i < std::ssize(x); ++i) x[i] = Wide(i % 5 - 1, complex ? i % 4 - 2 : 0);
  return x;
}

using Scalars = PathTest;

TEST_P(Scalars, EachTypeTravelsAtItsOwnSize) {
  for (const v1::ScalarType type : kTypes) {
    SCOPED_TRACE(choice_name(type));
    const Band band = band_for(type);
    const Session session = band.upload(client(), type);
    ASSERT_EQ(session.scalar_type(), type);
    EXPECT_EQ(session.row_sums<Wide>(), band.times(Column(kRows, 1)));

    const Column expected = solution(is_complex(type), 3);
    const OwnedNumbers x = as(type, band.times(expected));
    const auto report = session.solve(x.view, x.view, with());
    EXPECT_TRUE(report.converged());
    EXPECT_EQ(report.columns_size(), 3);
    EXPECT_EQ(report.transfers().from_device().bytes(), x.view.bytes().size());
    EXPECT_LT(distance(widened(x.view), expected), is_single(type) ? 1e-3 : 1e-6);
  }
}

TEST_P(Scalars, PartsOfASharedVectorAreUsedWhereTheyLie) {
  for (const v1::ScalarType type : kTypes) {
    const Band band = band_for(type);
    const Session session = band.upload(client(), type);
    const Column expected = solution(is_complex(type));
    as(type, band.times(expected)).view.visit([&]<class T>(std::span<T> b) {
      Vector shared = client().allocate<T>(2 * kRows);
      std::ranges::copy(b, shared.begin());
      const std::int64_t memory = client().status().host_memory_used();
      const auto x = std::span(shared).last(kRows);
      session.solve(std::span(shared).first(kRows), x, with());
      EXPECT_LT(distance(widened(x), expected), 1e-3) << choice_name(type);
      EXPECT_LE(client().status().host_memory_used(), memory + (path() == v1::PATH_STREAM ? 1000 : 0));
    });
  }
}

TEST_P(Scalars, VectorsOfAnyTypeAreConvertedOrRefused) {
  for (const v1::ScalarType matrix : kTypes) {
    const Band band = band_for(matrix);
    const Session session = band.upload(client(), matrix);
    for (const v1::ScalarType given : kTypes) {
      for (const v1::ScalarType wanted : kTypes) {
        SCOPED_TRACE(choice_name(matrix) + " " + choice_name(given) + " " + choice_name(wanted));
        const Column b = solution(is_complex(given), 2);
        const OwnedNumbers x = as(wanted, Column(b.size()));
        const auto solve = [&] { return session.solve(as(given, b).view, x.view, with()); };
        if ((is_complex(matrix) || is_complex(given)) && !is_complex(wanted)) {
          EXPECT_THAT(solve, fails_with(ErrorCode::invalid_input, "must be complex"));
        } else {
          EXPECT_EQ(solve().columns_size(), 2);
          EXPECT_LT(distance(band.times(widened(x.view)), b),
                    is_single(matrix) || is_single(wanted) ? 2e-4 : 2e-7);
        }
      }
    }
  }
}

TEST_P(Scalars, AComplexColumnOfARealSystemIsReportedAsOne) {
  const Band band;
  const Session session = band.upload(client(), v1::SCALAR_TYPE_FLOAT64);
  const Column b = solution(true);
  const double b_norm = distance(b, Column(kRows));
  Column x(kRows);
  SolveSettings settings = with({{"pc", "none"}, {"max-iterations", "3"}, {"history", "true"}});
  std::vector<Residuals::Part> parts;
  settings.monitor = [&](const Residuals& residuals) {
    EXPECT_EQ(residuals.column, 0);
    if (residuals.first_iteration == 0) parts.push_back(residuals.part);
  };
  const auto report = session.solve(b, x, settings);
  const double residual = distance(band.times(x), b);
  ASSERT_EQ(report.columns_size(), 1);
  EXPECT_FALSE(report.converged());
  EXPECT_NEAR(report.residual_norm(), residual, 1e-12);
  EXPECT_NEAR(report.relative_residual(), residual / b_norm, 1e-12);
  const std::vector<double> history = residual_history(report.columns(0));
  ASSERT_EQ(history.size(), 4);
  EXPECT_NEAR(history.front(), b_norm, 1e-12);
  EXPECT_NEAR(history.back(), residual, 1e-12);
  EXPECT_THAT(report.notes(), ElementsAre(HasSubstr("real and imaginary parts")));
  EXPECT_THAT(parts, ElementsAre(Residuals::Part::real, Residuals::Part::imaginary));

  settings = with();
  settings.guess = b;
  EXPECT_EQ(session.solve(band.times(b), x, settings).iterations(), 0);
  EXPECT_EQ(x, b);
}

TEST_P(Scalars, AnAbsoluteToleranceHoldsForBothPartsTogether) {
  const Session session = client().upload(tridiagonal(2, 0).view(), {.defaults = options({{"atol", "1"}})});
  Column x(2);
  const auto report = session.solve(Column{0.9 + 0.9i, 0}, x, with());
  EXPECT_TRUE(report.converged());
  EXPECT_LE(std::abs(2.0 * x[0] - (0.9 + 0.9i)), 1);
}

TEST_P(Scalars, WhatSinglePrecisionCannotHoldIsRefusedWithItsPlace) {
  const Session session = Band().upload(client(), v1::SCALAR_TYPE_FLOAT32);
  Column b(std::size_t{2} * kRows, 1);
  Column x = b;
  const auto solve = [&] { session.solve(b, x, with()); };
  b[kRows + 6] = 1e39i;
  EXPECT_THAT(solve, fails_with(ErrorCode::invalid_input,
                                "b holds 1e+39 in row 6 of column 1 (from 0), which overflows single"));
  b[kRows + 6] = std::nan("");
  EXPECT_THAT(solve, fails_with(ErrorCode::invalid_input, "row 6 of column 1 (from 0), which is not finite"));
  std::fill(b.begin() + kRows, b.end(), 1e-50);
  EXPECT_THAT(solve, fails_with(ErrorCode::invalid_input, "column 1 (from 0), which underflows"));

  const std::vector<double> large(kRows, 1e100);
  std::vector<float> narrow(kRows);
  EXPECT_THAT([&] { Band().upload(client(), v1::SCALAR_TYPE_FLOAT64).solve(large, narrow, with()); },
              fails_with(ErrorCode::invalid_input, "the solution holds"));
}

INSTANTIATE_TEST_SUITE_P(Paths, Scalars, each_device_and_path(), device_and_path_name);

using TypedSessions = ServiceTest;

TEST_P(TypedSessions, TellHermitianFromComplexSymmetric) {
  start();
  const auto symmetries = [&](const Band& band) {
    const v1::MatrixInfo matrix = band.upload(client(), v1::SCALAR_TYPE_COMPLEX64).describe().matrix();
    return std::pair(matrix.symmetric(), matrix.hermitian());
  };
  EXPECT_EQ(symmetries({1i, 4, -1i}), std::pair(false, true));
  EXPECT_EQ(symmetries({1i, 4, 1i}), std::pair(true, false));
  EXPECT_EQ(symmetries({1i, 4, 1}), std::pair(false, false));
}

TEST_P(TypedSessions, DifferByTypeEvenWithTheSameBytes) {
  start();
  const std::vector<int> zero{0};
  const std::vector<std::complex<float>> pair{{1, 2}};
  const std::vector<double> same_bytes{std::bit_cast<double>(pair[0])};
  const auto find = [&](Numbers values) {
    return client().find_or_upload(view_matrix(v1::LAYOUT_COO, 1, 1, zero, zero, values)).id();
  };
  EXPECT_NE(find(pair), find(same_bytes));
  EXPECT_EQ(find(pair), find(pair));
}

TEST_P(TypedSessions, TakeNullVectorsInTheirOwnType) {
  start();
  const Band singular{1, 0, 1};
  std::vector<double> null(kRows);
  for (int i = 0; i < kRows; i += 2) null[i] = i % 4 == 0 ? 1 : -1;
  for (const v1::ScalarType type : kTypes) {
    Column x(kRows);
    x[0] = 1;
    const auto report =
        singular.upload(client(), type, null).solve(x, x, {.options = options({{"method", "minres"}})});
    EXPECT_EQ(report.reason(), v1::STOP_REASON_INCONSISTENT) << choice_name(type);
    EXPECT_NEAR(report.residual_norm(), 1 / std::sqrt(11.0), 1e-4) << choice_name(type);
  }
  EXPECT_THAT([&] { return singular.upload(client(), v1::SCALAR_TYPE_FLOAT64, Column(kRows, 1i)); },
              fails_with(ErrorCode::invalid_input, "nullspace is complex"));
}

INSTANTIATE_TEST_SUITE_P(Devices, TypedSessions, each_device(), device_name);

}  // namespace
}  // namespace warmsolve::testing
