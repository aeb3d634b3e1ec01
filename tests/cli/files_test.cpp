// The formats reach every argument that takes a file. tests/io has the formats themselves.

#include "tests/cli/fixture.hpp"
#include "tests/cli/reference.hpp"

namespace warmsolve::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::Pointwise;

class Files : public ServedCommandLine {
 protected:
  static std::string outside(const char* name) { return outside_data() / "formats" / name; }
};

TEST_P(Files, ASpreadsheetGivesRightHandSides) {
  json({"solve", chain(2), write("b.csv", "first;second\r\n1,5;3\r\n0;0\r\n"), "-o", path("x.npy")});
  EXPECT_THAT(io::read_block(path("x.npy")).values, Pointwise(DoubleNear(1e-7), {1.0, 0.5, 2.0, 1.0}));
  expect_refusal({"solve", chain(2), write("b.csv", "1,5\n2,5\n")}, "b.csv:1: \"1,5\" may be one number");
}

TEST_P(Files, ASystemsOwnRightHandSideIsUsed) {
  SKIP_WITHOUT_OUTSIDE_DATA("formats");
  for (const char* name : {"suitesparse/sherman1.mat", "petsc/ns-real-int64-float64"}) {
    EXPECT_FALSE(json({"solve", outside(name), "-o", path("x.npy")}).contains("error_norm"));
    EXPECT_LT(worst_relative_residual(io::read_system(outside(name)).matrix, io::read_block(outside(name)),
                                      io::read_block(path("x.npy"))),
              1.01e-8);
  }
  // Its third object is the solution.
  const std::string solved = outside("petsc/tiny_system_with_x0");
  EXPECT_GT(json({"solve", solved, "--method", "cg"}).at("iterations"), 0);
  EXPECT_EQ(json({"solve", solved, "--method", "cg", "--guess", solved}).at("iterations"), 0);
}

TEST_P(Files, EachCommandTakesPetscsScalar) {
  SKIP_WITHOUT_OUTSIDE_DATA("formats");
  const std::string file = outside("petsc/nh-complex-int32-float32");
  for (Words words : {Words{"info", file}, Words{"upload", file, "--name", "a"}, Words{"update", "@a", file},
                      Words{"multiply", "@a", file}, Words{"solve", "@a", file, "-o", path("x.npy")}}) {
    expect_refusal(words, "name it with --petsc-scalar");
    words.insert(words.end(), {"--petsc-scalar", "complex64"});
    json(words);
  }
  const io::DenseBlock x = io::read_block(path("x.npy"));
  EXPECT_TRUE(x.single);
  const io::SystemFile system = io::read_system(file, {}, io::PetscScalar::complex64);
  EXPECT_LT(worst_relative_residual(system.matrix, system.rhs.value_or(io::DenseBlock{}), x), 1e-4);
}

INSTANTIATE_TEST_SUITE_P(Devices, Files, each_device(), device_name);

}  // namespace
}  // namespace warmsolve::testing
