// Guesses from earlier solves, transposes, the second matrix and blocks.
#include "tests/cli/fixture.hpp"

namespace warmsolve::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::DoubleNear;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pointwise;
using Repeated = ServedCommandLine;

/// A multiple of the first unit vector plus one of the last.
std::vector<double> at_the_ends(double first, double last) {
  std::vector<double> b(40);
  b.front() = first;
  b.back() = last;
  return b;
}

TEST_P(Repeated, AGuessComesFromEarlierSolves) {
  json({"upload", chain(40), "--name", "a", "--method", "cg", "--pc", "none", "--guess", "history"});
  const auto iterations = [&](double first, double last, const Words& options) {
    Words words{"solve", "@a", vectors("b.npy", at_the_ends(first, last))};
    words.insert(words.end(), options.begin(), options.end());
    return json(words).at("iterations").get<int>();
  };
  EXPECT_EQ(iterations(1, 0, {}), 40);
  EXPECT_GT(iterations(0, 1, {}), 10);
  EXPECT_EQ(iterations(2, -3, {}), 0);
  EXPECT_EQ(iterations(2, -3, {"--guess", "previous"}), 0);
  EXPECT_GT(iterations(1, 0, {"--guess", "previous"}), 10);
  EXPECT_EQ(iterations(1, 0, {"--guess", "zero"}), 40);
  EXPECT_EQ(iterations(1, 1, {"--guess", vectors("ones.npy", std::vector(40, 1.0))}), 0);
  expect_refusal({"solve", "@a", "--guess", "last"}, "--guess: ");
  expect_refusal({"upload", chain(40), "--name", "b", "--guess", path("ones.npy")},
                 "zero, previous, history");
}

TEST_P(Repeated, AFilesSessionRemembersItsLastSolution) {
  const Words command{"solve", chain(40), "--pc", "none", "--guess", "previous"};
  EXPECT_GT(json(command).at("iterations"), 10);
  EXPECT_EQ(json(command).at("iterations"), 0);
}

TEST_P(Repeated, TheTransposeAndTheAdjointAreSolved) {
  // The rows are (2, i) and (0, 1), and b is (2, 0).
  const std::string a = market("a.mtx", "coordinate complex general\n2 2 3\n1 1 2 0\n1 2 0 1\n2 2 1 0\n");
  for (const auto& [orientation, imaginary] : {std::pair{"transpose", -1.0}, {"adjoint", 1.0}}) {
    const std::string flag = std::string("--") + orientation;
    EXPECT_EQ(json({"solve", a, vectors("b.npy", {2, 0}), flag, "-o", path("x.npy")})["orientation"],
              orientation);
    const io::DenseBlock x = io::read_block(path("x.npy"));
    EXPECT_THAT(x.values, Pointwise(DoubleNear(1e-7), {1, 0}));
    EXPECT_THAT(x.imaginary, Pointwise(DoubleNear(1e-7), {0.0, imaginary}));
    EXPECT_LT(json({"solve", a, flag}).at("error_norm"), 1e-7);
  }
  expect_refusal({"solve", a, "--transpose", "--adjoint"}, "adjoint");
}

TEST_P(Repeated, ASessionsOrientationIsShownAndCanBeOverridden) {
  json({"upload", generated("convection", 6), "--name", "a", "--transpose"});
  EXPECT_LT(json({"solve", "@a"}).at("error_norm"), 1e-5);
  EXPECT_THAT(run({"solve", "@a"}).output, HasSubstr("the transpose of @a"));
  const Json plain = json({"solve", "@a", "--transpose=false"});
  EXPECT_EQ(plain["orientation"], "");
  EXPECT_LT(plain.at("error_norm"), 1e-5);
}

TEST_P(Repeated, PreconditionersComeFromTheSecondMatrix) {
  const std::string a = chain(3, "a.mtx");
  const std::string identity = market("identity.mtx", "coordinate pattern general\n3 3 3\n1 1\n2 2\n3 3\n");
  const Json own = json({"solve", a, "--method", "cg", "--pc", "icc"});
  const Json second = json({"solve", a, "--method", "cg", "--pc", "icc", "--pc-matrix", identity});
  EXPECT_EQ(own["iterations"], 1);
  EXPECT_EQ(second["iterations"], 2);
  EXPECT_LT(second.at("error_norm"), 1e-7);
  EXPECT_NE(second["session"], own["session"]);

  expect_refusal({"solve", a, "--pc-matrix", chain(4)},
                 "chain.mtx: this matrix has 4 rows, but " + a + " has 3");
  expect_refusal({"solve", "@a", "--pc-matrix", identity}, "--pc-matrix: this file travels with the matrix");
}

TEST_P(Repeated, AFilesColumnsAndRepeatsAreItsExpectedSolves) {
  if (GetParam() != "cpu") GTEST_SKIP() << "the count at which factors pay is the CPU's";
  const std::string a = generated("laplace3d", 20);
  const auto method = [&](int columns, Words words) {
    words.insert(words.begin(), {"solve", a, vectors("b.npy", std::vector(8000 * columns, 1.0), columns)});
    const Json solved = json(words);
    json({"drop", solved.at("session")});
    return solved.at("method");
  };
  EXPECT_EQ(method(1, {}), "cg");
  EXPECT_EQ(method(128, {}), "direct");
  EXPECT_EQ(method(1, {"--repeat", "128"}), "direct");
}

TEST_P(Repeated, TheBlockWidthIsShownWhereItIsAboveOne) {
  const Words command{"solve", chain(10), vectors("b.npy", std::vector(80, 1.0), 8), "--method", "cg"};
  json(command);  // A new session tries its first column alone.
  EXPECT_EQ(json(command)["block_width"], 8);
  EXPECT_THAT(run(command).output, ContainsRegex("blocks +up to 8 columns"));
  EXPECT_THAT(run({"solve", chain(10)}).output, Not(HasSubstr("blocks")));
}

INSTANTIATE_TEST_SUITE_P(Devices, Repeated, each_device(), device_name);

}  // namespace
}  // namespace warmsolve::testing
