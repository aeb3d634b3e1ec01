// Single precision and complex numbers, from file to file.
#include "tests/cli/fixture.hpp"
#include "tests/cli/reference.hpp"

namespace warmsolve::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;

using Scalars = ServedCommandLine;

TEST_P(Scalars, PrecisionIsTheFilesOwnUnlessGiven) {
  const std::string text = chain(10);
  io::SparseMatrix matrix = io::read_system(text).matrix;
  matrix.single = true;
  io::write_matrix(path("single.npz"), matrix);

  const Json own = json({"solve", path("single.npz"), "-o", path("x.npy")});
  EXPECT_EQ(own["scalar_type"], "float32");
  EXPECT_EQ(own["transfers"]["from_device"]["bytes"], 40);
  EXPECT_LT(own.at("error_norm"), 1e-3);
  EXPECT_TRUE(io::read_block(path("x.npy")).single);

  const Json widened = json({"solve", path("single.npz"), "--precision", "double", "-o", path("x.npy")});
  EXPECT_FALSE(io::read_block(path("x.npy")).single);
  EXPECT_NE(widened["session"], own["session"]);
  EXPECT_EQ(json({"solve", text})["session"], widened["session"]);
  EXPECT_EQ(json({"solve", text, "--precision", "single"})["session"], own["session"]);
  EXPECT_EQ(json({"info", text, "--precision", "single"})["matrix"]["scalar_type"], "float32");
}

TEST_P(Scalars, ANamedSessionKeepsItsPrecisionAndConvertsVectors) {
  json({"upload", chain(3), "--name", "a", "--precision", "single"});
  const std::string b = vectors("b.npy", {0, 0, 4});
  json({"solve", "@a", b, "--precision", "single", "--repeat", "2", "-o", path("x.mtx")});
  EXPECT_THAT(io::read_block(path("x.mtx")).values, Pointwise(DoubleNear(1e-4), {1, 2, 3}));
  EXPECT_EQ(json({"solve", "@a", b, "--guess", vectors("exact.npy", {1, 2, 3})})["iterations"], 0);
  expect_refusal({"solve", "@a", "--precision", "double"}, "--precision: @a is float32");
  expect_refusal({"solve", "@a", vectors("vast.npy", {0, -1e39, 4})},
                 "vast.npy holds -1e+39 in row 1 of column 0 (from 0), which overflows single precision");
  expect_refusal({"solve", "@a", vectors("tiny.npy", {0, 1e-50, 0})}, "underflows single precision");
}

TEST_P(Scalars, AComplexRightHandSideOfARealMatrixGivesAComplexSolution) {
  const std::string a = market("a.mtx", "array real general\n2 2\n2\n0\n1\n1\n");
  const std::string b = market("b.mtx", "array complex general\n2 2\n3 3\n1 1\n2 1\n0 1\n");
  json({"upload", a, "--name", "a", "--precision", "single"});
  for (const Words& words :
       {Words{a}, Words{"@a"}, Words{a, "--repeat", "2"}, Words{"@a", "--path", "stream"}}) {
    Words command{"solve", b, "-o", path("x.npy")};
    command.insert(command.begin() + 1, words.begin(), words.end());
    EXPECT_EQ(json(command)["columns"].size(), 2);
    const io::DenseBlock x = io::read_block(path("x.npy"));
    EXPECT_THAT(x.values, Pointwise(DoubleNear(1e-4), {1, 1, 1, 0}));
    EXPECT_THAT(x.imaginary, Pointwise(DoubleNear(1e-4), {1, 1, 0, 1}));
  }
  EXPECT_THAT(run({"solve", a, b, "--monitor"}).output,
              HasSubstr("column 2  imaginary part  iteration    0  residual 1.414214e+00\n"));
}

TEST_P(Scalars, ComplexMatricesAreToldApartAndTakeRealVectors) {
  const std::string b = vectors("b.npy", {1, 2, 3});
  for (const auto& [symmetry, words] :
       {std::pair{"hermitian", "  Hermitian\n"}, std::pair{"symmetric", "  complex symmetric"},
        std::pair{"general", "  no\n"}}) {
    SCOPED_TRACE(symmetry);
    const std::string a = market("a.mtx", std::string("coordinate complex ") + symmetry +
                                              "\n3 3 5\n1 1 4 0\n2 2 4 0\n3 3 4 0\n2 1 1 2\n3 2 0 -1\n");
    EXPECT_THAT(run({"info", a}).output, HasSubstr(words));
    EXPECT_EQ(json({"info", a})["matrix"]["hermitian"], symmetry == std::string("hermitian"));
    for (const bool single : {false, true}) {
      const char* precision = single ? "single" : "double";
      const Json result = json({"solve", a, b, "--precision", precision, "-o", path("x.mtx")});
      EXPECT_EQ(result["scalar_type"], single ? "complex64" : "complex128");
      EXPECT_LT(worst_relative_residual(io::read_system(a).matrix, io::read_block(b),
                                        io::read_block(path("x.mtx"))),
                single ? 1e-5 : 1e-8);
    }
  }
}

TEST_P(Scalars, TheErrorCountsImaginaryParts) {
  const std::string a = market("a.mtx", "array complex general\n2 2\n0 2\n1 0\n1 0\n0 2\n");
  const std::string guess = market("guess.mtx", "array complex general\n2 1\n1.3 0.4\n1 0\n");
  EXPECT_NEAR(json({"solve", a, "--guess", guess, "--max-iterations", "0"}, 1).at("error_norm"), 0.5, 1e-12);
  EXPECT_LT(json({"solve", a}).at("error_norm"), 1e-12);
}

INSTANTIATE_TEST_SUITE_P(Devices, Scalars, each_device(), device_name);

}  // namespace
}  // namespace warmsolve::testing
