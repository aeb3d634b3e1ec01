// Layouts, transposes and remembered guesses, as a client sees them.
#include <algorithm>
#include <complex>
#include <valarray>

#include "tests/support/served.hpp"

namespace warmsolve::testing {
namespace {

using ::testing::ElementsAre;
using Indices = std::vector<int>;
using Complexes = std::vector<std::complex<double>>;

MATCHER_P(IsClose, expected, "") {
  return std::abs(arg - expected) < 1e-9;
}

class Orientation : public PathTest {
 protected:
  /// The rows (2, corner) and (0, 1).
  template <typename T>
  Session upload(T corner, v1::Layout layout = v1::LAYOUT_CSR, const v1::Options& defaults = {}) {
    const bool by_rows = layout == v1::LAYOUT_CSR;
    return client().upload(
        view_matrix(layout, 2, 2, by_rows ? Indices{0, 2, 3} : Indices{0, 0, 1},
                    by_rows ? Indices{0, 1, 1} : Indices{0, 1, 3}, std::vector<T>{2, corner, 1}),
        {.defaults = defaults});
  }
};

TEST_P(Orientation, IsTheSameForRowsAndColumnsWhateverTheVectors) {
  const std::complex<double> both(1, 1);
  for (const v1::Layout layout : {v1::LAYOUT_CSR, v1::LAYOUT_CSC}) {
    const Session session = upload(1.0, layout);
    std::vector<double> x(2);
    session.solve(std::vector<float>{3, 1}, x, with());
    EXPECT_THAT(x, all_near(1));
    x = {3, 1};
    session.solve(x, x, with());
    EXPECT_THAT(x, all_near(1));
    Complexes z{3.0 * both, both};
    session.solve(z, z, with());
    EXPECT_THAT(z, ::testing::Each(IsClose(both)));
    for (const char* option : {"transpose", "adjoint"}) {
      z = {2.0 * both, 2.0 * both};
      session.solve(z, z, with({{option, "true"}}));
      EXPECT_THAT(z, ::testing::Each(IsClose(both))) << option;
    }
  }
  // Strided and integer arrays cannot be mistaken for numbers.
  static_assert(!std::is_convertible_v<std::vector<int>&, Numbers>);
  static_assert(!std::is_convertible_v<std::slice_array<double>, Numbers>);
}

TEST_P(Orientation, ConjugatesOnlyForTheAdjoint) {
  const std::complex<double> i(0, 1);
  const Session session = upload(i);
  for (const auto& [option, sum] : {std::pair("transpose", 1.0 + i), std::pair("adjoint", 1.0 - i)}) {
    const SolveSettings settings = with({{option, "true"}});
    Complexes x = session.row_sums<std::complex<double>>(settings);
    EXPECT_THAT(x, ElementsAre(2.0, sum));
    session.solve(x, x, settings);
    EXPECT_THAT(x, ::testing::Each(IsClose(1.0))) << option;
  }
}

TEST_P(Orientation, OfARequestReplacesTheSessionsDefault) {
  const std::complex<double> i(0, 1);
  const Session session = upload(i, v1::LAYOUT_CSR, options({{"transpose", "true"}}));
  const auto sums = [&](const SolveSettings& settings) {
    return session.row_sums<std::complex<double>>(settings);
  };
  EXPECT_THAT(sums(with()), ElementsAre(2.0, 1.0 + i));
  EXPECT_THAT(sums(with({{"adjoint", "true"}})), ElementsAre(2.0, 1.0 - i));
  EXPECT_THAT(sums(with({{"transpose", "false"}})), ElementsAre(2.0 + i, 1.0));
  Complexes x(2);
  const SolveSettings both = with({{"transpose", "true"}, {"adjoint", "true"}});
  EXPECT_THAT([&] { session.solve(x, x, both); }, fails_with(ErrorCode::invalid_input, "cannot both be set"));
}

INSTANTIATE_TEST_SUITE_P(Paths, Orientation, each_device_and_path(), device_and_path_name);

using Guess = PathTest;

TEST_P(Guess, ComesFromTheSessionUnlessAVectorIsGiven) {
  for (const char* kind : {"previous", "history"}) {
    const Session session = client().upload(tridiagonal(40).view());
    std::vector<double> x(40);
    SolveSettings settings = with({{"pc", "none"}, {"guess", kind}});
    const std::int64_t from_zero = session.solve(ends(40), x, settings).iterations();
    EXPECT_GT(from_zero, 10);
    std::ranges::fill(x, 0);
    EXPECT_EQ(session.solve(ends(40), x, settings).iterations(), 0) << kind;
    EXPECT_THAT(x, all_near(1));
    const std::vector<double> zeros(40);
    settings.guess = zeros;
    EXPECT_EQ(session.solve(ends(40), x, settings).iterations(), from_zero) << kind;
  }
}

INSTANTIATE_TEST_SUITE_P(Paths, Guess, each_device_and_path(), device_and_path_name);

}  // namespace
}  // namespace warmsolve::testing
