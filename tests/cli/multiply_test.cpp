#include <cmath>
#include <filesystem>

#include "client/io/npy.hpp"
#include "tests/cli/fixture.hpp"

namespace warmsolve::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Dense : public ServedCommandLine {
 protected:
  /// Rows (1, 4), (2, 5), (3, 6).
  [[nodiscard]] std::string tall() const { return vectors("tall.npy", {1, 2, 3, 4, 5, 6}, 2); }

  /// As NumPy writes a float32 array by default.
  [[nodiscard]] std::string by_rows(const std::vector<float>& values, int columns) const {
    std::string header = io::npy_header("f4", {std::ssize(values) / columns, columns});
    header.replace(header.find("True, "), 6, "False,");
    return write("rows.npy",
                 header + std::string(reinterpret_cast<const char*>(values.data()), 4 * values.size()));
  }

  [[nodiscard]] std::vector<double> product(const std::string& system, const std::vector<double>& x,
                                            Words words = {}) const {
    words.insert(words.begin(), {"multiply", system, vectors("x.npy", x), "-o", path("y.npy")});
    json(words);
    return io::read_block(path("y.npy")).values;
  }
};

TEST_P(Dense, MultipliesByAnyFileEitherWay) {
  const std::string sparse =
      market("sparse.mtx", "coordinate real general\n3 2 6\n1 1 1\n2 1 2\n3 1 3\n1 2 4\n2 2 5\n3 2 6\n");
  for (const std::string& a :
       {tall(), by_rows({1, 4, 2, 5, 3, 6}, 2),
        market("array.mtx", "array integer general\n3 2\n1\n2\n3\n4\n5\n6\n"), sparse}) {
    SCOPED_TRACE(a);
    EXPECT_THAT(product(a, {1, 10}), ElementsAre(41, 52, 63));
    EXPECT_THAT(product(a, {1, 10, 100}, {"--transpose", "--precision", "double"}), ElementsAre(321, 654));
    EXPECT_EQ(json({"info", a})["matrix"]["dense"], a != sparse);
  }
}

TEST_P(Dense, TheAdjointConjugates) {
  const std::string a = market("a.mtx", "array complex general\n2 1\n1 2\n3 4\n");
  EXPECT_THAT(product(a, {1, 1}, {"--adjoint"}), ElementsAre(4));
  EXPECT_THAT(io::read_block(path("y.npy")).imaginary, ElementsAre(-6));
}

TEST_P(Dense, AProductReportsItsSizesAndTimes) {
  const Words command{"multiply",      tall(), vectors("x.npy", {1, 0, 0, 1}, 2), "--repeat", "3",
                      "--dense-block", "2"};
  const Json result = json(command);
  EXPECT_EQ(result.at("rows"), 3);
  EXPECT_EQ(result.at("columns"), 2);
  EXPECT_EQ(result.at("vectors"), 2);
  EXPECT_DOUBLE_EQ(result.at("norm"), std::sqrt(91));
  EXPECT_EQ(result.at("transfers").at("path"), "shared-memory");
  EXPECT_LE(result.at("spread_ms")[0], result.at("timing_ms").at("total"));
  EXPECT_FALSE(result.contains("converged"));
  EXPECT_THAT(run(command).output,
              AllOf(HasSubstr("Multiplied 2 vectors"), HasSubstr("3 x 2, float64"), HasSubstr("warm")));
}

TEST_P(Dense, AnUpdateTakesAnyOrderOrStorage) {
  const Json session = json({"upload", tall(), "--name", "a", "--resident-limit", "0"});
  EXPECT_EQ(session["matrix"]["streamed_bytes"], 48);
  EXPECT_THAT(run({"info", "@a"}).output, HasSubstr("dense: 0 B resident, 48 B streamed"));
  json({"update", "@a", by_rows({1, 2, 3, 4, 5, 6}, 2)});
  EXPECT_THAT(product("@a", {1, 10}), ElementsAre(21, 43, 65));
  json({"update", "@a", market("sparse.mtx", "coordinate real general\n3 2 1\n2 2 7\n")});
  EXPECT_THAT(product("@a", {1, 10}), ElementsAre(0, 70, 0));
  expect_refusal({"update", "@a", chain(3)}, "this matrix has 3 columns, but @a has 2");
  expect_refusal({"solve", "@a"}, "@a: the matrix is 3 x 2, not square");
}

TEST_P(Dense, TheModelMatrixIsSolvedAsDenseUnlessThePreconditionerNeedsSparse) {
  json({"generate", "dense", "3", "-o", path("a.mtx")});
  EXPECT_THAT(io::read_block(path("a.mtx")).values, ElementsAre(2, 0.5, 1. / 3, 0.5, 2, 0.5, 1. / 3, 0.5, 2));
  json({"generate", "dense", "60", "-o", path("a.npy"), "--precision", "single"});
  for (const char* pc : {"jacobi", "ilu"}) {
    const Json result = json({"solve", path("a.npy"), "--pc", pc});
    EXPECT_EQ(result.at("scalar_type"), "float32");
    EXPECT_LT(result.at("error_norm"), 1e-3);
    EXPECT_EQ(json({"sessions"})["sessions"].back()["matrix"]["dense"], pc == std::string("jacobi"));
  }
  EXPECT_EQ(json({"solve", path("a.npy"), "--method", "direct"}).at("factors"), "cholesky");
}

TEST_P(Dense, BadInputIsRefusedWithItsPlace) {
  const std::string x = vectors("x.npy", {1, 2, 3});
  expect_refusal({"multiply", tall(), x}, "x.npy: this is 3 x 1, but the matrix has 2 columns");
  expect_refusal({"multiply", tall(), x, "-o", tall()}, "the product would overwrite the matrix");
  expect_refusal({"multiply", tall(), x, "--transpose", "--adjoint"}, "transpose");
  expect_refusal({"multiply", by_rows({1, 2, 3, 4, 5, NAN}, 3), x},
                 "rows.npy: the value at row 1, column 2 (from 0) is nan");
  expect_refusal({"multiply", vectors("vast.npy", {1, 1e39, 1}, 3), x, "--precision", "single"},
                 "row 0 of column 1");
  expect_refusal({"multiply", write("short.npy", io::npy_header("f8", {1 << 20, 1 << 20})), x},
                 "the file ends after 0");
}

TEST_P(Dense, AProductThatOverflowsIsAnErrorAndIsNotWritten) {
  const std::string x = vectors("x.npy", {1, 1, 1, 4e307}, 2);
  expect_refusal({"multiply", tall(), x, "-o", path("y.npy")}, "overflows float64 in row 1 of column 1");
  expect_refusal({"multiply", by_rows({1, 3e38F}, 1), vectors("two.npy", {2}), "-o", path("y.npy")},
                 "overflows float32 in row 1 of column 0");
  EXPECT_FALSE(std::filesystem::exists(path("y.npy")));
}

TEST_P(Dense, AProductBeyondTheHostsMemoryIsRefusedBeforeItIsAllocated) {
  const std::string wide = market("wide.mtx", "coordinate real general\n1 1000000000 1\n1 1 1\n");
  expect_refusal({"multiply", wide, vectors("x.npy", std::vector(100000, 1.0), 100000), "--transpose"},
                 "the product is 1000000000 x 100000 float64, more than this host's", 3);
}

TEST_P(Dense, AProductBeyondTheDevicesMemoryIsRefusedBeforeItIsAllocated) {
  const Daemon small(GetParam(), {"--memory-limit", "32MiB"});
  use_server(small.address());
  const std::string wide = market("wide.mtx", "coordinate real general\n1 10000000 1\n1 1 1\n");
  expect_refusal({"multiply", wide, vectors("x.npy", {1}), "--transpose"},
                 "has 10000000 numbers, more than the daemon's --memory-limit of 32.0 MiB", 3);
}

TEST_P(Dense, OnlyADenseSessionTakesAResidentLimit) {
  expect_refusal({"upload", chain(3), "--name", "a", "--resident-limit", "0"},
                 "--resident-limit: only a dense matrix is streamed");
  expect_refusal({"upload", tall(), "--name", "a", "--resident-limit", "0", "--pc", "ilu"},
                 "makes a sparse session with these options");
}

INSTANTIATE_TEST_SUITE_P(Devices, Dense, each_device(), device_name);

}  // namespace
}  // namespace warmsolve::testing
