#include "client/io/write.hpp"

#include <sys/resource.h>

#include <bit>
#include <cmath>
#include <csignal>
#include <random>
#include <tuple>

#include "tests/io/fixture.hpp"

namespace warmsolve::io {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

/// Any bit pattern, so every exponent and all 17 digits occur.
double any_finite(std::mt19937_64& random) {
  const auto value = std::bit_cast<double>(random());
  return std::isfinite(value) ? value : std::numeric_limits<double>::denorm_min();
}

SparseMatrix any_matrix(std::mt19937_64& random) {
  const auto below = [&](std::int64_t bound) { return static_cast<Index>(random() % bound); };
  SparseMatrix matrix{static_cast<Layout>(below(3)), 1 + below(30), 1 + below(30)};
  for (int k = below(200); k > 0; --k)
    matrix.add(below(matrix.rows), below(matrix.columns), any_finite(random));
  if (matrix.layout == Layout::coo) return matrix;
  const bool by_rows = matrix.layout == Layout::csr;
  auto& offsets = by_rows ? matrix.row_indices : matrix.column_indices;
  offsets = {0, static_cast<Index>(matrix.values.size())};
  while (std::ssize(offsets) <= (by_rows ? matrix.rows : matrix.columns))
    offsets.push_back(below(offsets[1] + 1));
  std::ranges::sort(offsets);
  return matrix;
}

TEST(RoundTrip, RandomMatricesAndBlocksReadBackExactly) {
  const testing::ScratchFolder folder;
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const SparseMatrix matrix = any_matrix(random);
    write_matrix(folder / "a.npz", matrix);
    EXPECT_EQ(read_system(folder / "a.npz").matrix, matrix);
    SparseMatrix triplets{Layout::coo, matrix.rows, matrix.columns};
    matrix.for_each_entry([&](Index row, Index column, double value) { triplets.add(row, column, value); });
    write_matrix(folder / "a.mtx", matrix);
    EXPECT_EQ(read_system(folder / "a.mtx").matrix, triplets);

    DenseBlock block{seed == 0 ? 100000 : matrix.rows, 1 + seed % 3};
    while (std::ssize(block.values) < block.rows * block.columns) block.values.push_back(any_finite(random));
    for (const char* name : {"x.mtx", "x.npy"}) {
      write_block(folder / name, block.values, block.columns);
      EXPECT_EQ(read_block(folder / name), block);
    }
  }
}

TEST(RoundTrip, ComplexAndSingleNumbersReadBackExactly) {
  const testing::ScratchFolder folder;
  const double tenth = 0.1F;
  const std::vector<std::complex<float>> pairs{{0.1F, -2}, {3, 0.1F}};
  for (const std::string name : {"x.mtx", "x.npy"}) {
    write_block(folder / name, pairs, 2);
    EXPECT_EQ(read_block(folder / name), (DenseBlock{1, 2, {tenth, 3}, {-2, tenth}, name == "x.npy"}));
    write_block(folder / name, std::vector{0.1F}, 1);
    EXPECT_EQ(read_block(folder / name), (DenseBlock{1, 1, {tenth}, {}, name == "x.npy"}));
    write_block(folder / name, std::vector{std::complex(0.1, 0.3)}, 1);
    EXPECT_EQ(read_block(folder / name), (DenseBlock{1, 1, {0.1}, {0.3}}));
  }
  for (const std::string name : {"a.mtx", "a.npz"}) {
    const SparseMatrix matrix{Layout::coo, 2, 2, {0, 1}, {1, 1}, {tenth, 3}, {-2, tenth}, name == "a.npz"};
    write_matrix(folder / name, matrix);
    EXPECT_EQ(read_system(folder / name).matrix, matrix);
  }
}

TEST(Output, BadPathsAreRefusedBeforehandAndLeaveNothing) {
  const testing::ScratchFolder folder;
  EXPECT_THAT(refusal_of([&] { check_block_path(folder / "x.npz"); }), HasSubstr("must end in .mtx or .npy"));
  EXPECT_THAT(refusal_of([&] { check_matrix_path(folder / "a"); }), HasSubstr("must end in .mtx or .npz"));
  EXPECT_THAT(refusal_of([&] { check_block_path(folder / "absent/x.npy"); }),
              HasSubstr("x.npy: cannot write"));
  check_block_path(folder / "x.npy");
  EXPECT_TRUE(fs::is_empty(folder.path()));
  fs::create_directory(folder / "x.mtx");
  EXPECT_THAT(refusal_of([&] { check_block_path(folder / "x.mtx"); }), HasSubstr("not a regular file"));
}

TEST(Output, AFailedWriteLeavesTheOldFile) {
  testing::ScratchFolder folder;
  const std::string block_path = folder.write("x.npy", "old");
  const std::string matrix_path = folder.write("a.npz", "old");
  const std::vector<double> values(100000, 1.0);
  const std::vector<Index> zeros(values.size());

  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tight{4096, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  const std::string block_refusal = refusal_of([&] { write_block(block_path, values, 1); });
  const std::string matrix_refusal = refusal_of([&] {
    write_matrix(matrix_path, {Layout::coo, 1, 1, zeros, zeros, values});
  });
  setrlimit(RLIMIT_FSIZE, &usual);
  std::ignore = std::signal(SIGXFSZ, handler);

  EXPECT_THAT(block_refusal, HasSubstr("x.npy: cannot write: File too large"));
  EXPECT_THAT(matrix_refusal, HasSubstr("a.npz: cannot write"));
  EXPECT_EQ(testing::contents_of(block_path), "old");
  EXPECT_EQ(testing::contents_of(matrix_path), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 2);
}

TEST(Output, ReplacingAFileFollowsLinksAndKeepsPermissions) {
  testing::ScratchFolder folder;
  const std::string target = folder.write("target", "old");
  const auto private_file = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(target, private_file);
  fs::create_symlink(target, folder / "x.mtx");
  write_block(folder / "x.mtx", std::vector{0.1, -2.0}, 1);
  EXPECT_EQ(testing::contents_of(target), "%%MatrixMarket matrix array real general\n2 1\n0.1\n-2\n");
  EXPECT_EQ(fs::status(target).permissions(), private_file);
}

}  // namespace
}  // namespace warmsolve::io
