// Large arrays, by each way that they can take to the device. Mostly the matrix is 2I, so x is half of b.
#include <algorithm>
#include <cmath>
#include <string>

#include "tests/support/served.hpp"

namespace warmsolve::testing {
namespace {

class Transfer : public PathTest {
 protected:
  std::int64_t device_memory() { return client().status().devices(0).memory_used(); }

  template <typename T>
  Vector<T> shared_copy(const std::vector<T>& array) {
    Vector<T> copy = client().allocate<T>(array.size());
    std::ranges::copy(array, copy.begin());
    return copy;
  }

  static SolveSettings jacobi() { return with({{"method", "cg"}, {"pc", "jacobi"}}); }
};

TEST_P(Transfer, KeepsTheColumnsOfManyPartsInOrder) {
  constexpr std::size_t kRows = 1001;
  const Session session = client().upload(tridiagonal(kRows, 0).view());
  for (const std::size_t columns : {8, 9, 16, 43}) {
    Vector x = shared_copy(distinct_numbers(kRows * columns, 2));
    const auto report = session.solve(x, x, jacobi());
    EXPECT_EQ(count_misplaced(x), 0) << columns;
    EXPECT_EQ(report.columns_size(), columns);
    for (const v1::Copies& copies : {report.transfers().to_device(), report.transfers().from_device()}) {
      EXPECT_EQ(copies.bytes(), x.size() * sizeof(double));
      if (staged() && columns > 8) {
        EXPECT_EQ(copies.count(), (columns + 7) / 8);
      }
    }
  }
}

// Ordinary vectors of this size go in three parts, each of many pieces.
TEST_P(Transfer, TakesLargeVectorsFromAnyMixOfSharedAndOrdinaryMemory) {
  start({});
  constexpr std::size_t kRows = 530'001;
  constexpr std::size_t kCount = kRows * 17;
  const Session session = client().upload(tridiagonal(kRows).view());
  const std::vector<double> guess = distinct_numbers(kCount);
  std::vector<double> b(kCount);  // A times the guess, which is a straight line in each column.
  for (std::size_t first = 0; first < kCount; first += kRows) {
    b[first] = guess[first] - 1;
    b[first + kRows - 1] = guess[first + kRows - 1] + 1;
  }
  std::vector<double> x(kCount);
  const Vector shared_b = shared_copy(b);
  const Vector shared_guess = shared_copy(guess);
  Vector shared_x = shared_copy(x);
  for (int mix = 0; mix < (path() == v1::PATH_STREAM ? 1 : 8); ++mix) {
    const std::span<double> target = (mix & 1) != 0 ? std::span<double>(shared_x) : x;
    std::ranges::fill(target, 0);
    SolveSettings settings = jacobi();
    settings.options.set_max_iterations(1);
    settings.guess = (mix & 2) != 0 ? Numbers(shared_guess) : guess;
    const auto report = session.solve((mix & 4) != 0 ? Numbers(shared_b) : b, target, settings);
    EXPECT_EQ(count_misplaced(target), 0) << mix;
    for (const v1::ColumnReport& column : report.columns()) EXPECT_EQ(column.iterations(), 0) << mix;
    EXPECT_GT(report.timing_ms().to_device(), 0);
    EXPECT_GT(report.timing_ms().from_device(), 0);
  }
}

TEST_P(Transfer, HoldsNoMoreMemoryAfterTheFirstSolve) {
  constexpr std::size_t kRows = 2'100'001;
  const Session session = client().upload(tridiagonal(kRows, 0).view());
  const std::vector<double> b = distinct_numbers(kRows, 2);
  std::vector<double> x(kRows);
  session.solve(b, x, jacobi());
  const v1::StatusReply before = client().status();
  const auto report = session.solve(b, x, jacobi());
  EXPECT_EQ(count_misplaced(x), 0);
  EXPECT_EQ(report.transfers().path(), path());
  EXPECT_EQ(report.transfers().to_device().bytes(), kRows * sizeof(double));
  EXPECT_EQ(report.transfers().from_device().bytes(), kRows * sizeof(double));
  EXPECT_EQ(client().status().host_memory_used(), before.host_memory_used());
  EXPECT_EQ(device_memory(), before.devices(0).memory_used());
}

TEST_P(Transfer, NamesTheColumnOfALaterPartThatIsNotFinite) {
  constexpr std::size_t kRows = 530'001;
  const Session session = client().upload(tridiagonal(kRows, 0).view());
  std::vector<double> x(kRows * 17, 2);
  session.solve(x, x, jacobi());
  const std::int64_t memory = device_memory();
  x[kRows * 11 + 5] = std::nan("");
  EXPECT_THAT([&] { session.solve(x, x, jacobi()); },
              fails_with(ErrorCode::invalid_input, "row 5, column 11"));
  EXPECT_TRUE(eventually([&] { return device_memory() == memory; }));
  expect_still_solves(client(), path());
}

TEST_P(Transfer, GoesOnWhenTheDeviceHasNoMemoryToSpare) {
  constexpr std::size_t kRows = 200'000;
  const auto solve = [&](std::size_t columns) {
    const Session session = client().upload(tridiagonal(kRows, 0).view());
    std::vector<double> x = distinct_numbers(kRows * columns, 2);
    session.solve(x, x, jacobi());
    EXPECT_EQ(count_misplaced(x), 0);
    return session.describe().peak_bytes();
  };
  const std::int64_t needed = solve(1);
  start({"--memory-limit", std::to_string(needed + (1 << 20))});
  solve(20);
}

TEST_P(Transfer, TakesFewerColumnsAtATimeWhenHostMemoryIsShort) {
  constexpr std::size_t kRows = 1'500'000;
  start({"--host-memory-limit", "80MiB"});
  const Session session = client().upload(tridiagonal(kRows, 0).view());
  std::vector<double> x = distinct_numbers(kRows * 9, 2);
  session.solve(x, x, jacobi());
  EXPECT_EQ(count_misplaced(x), 0);
}

TEST_P(Transfer, UploadsALargeMatrixFromAnyMixOfSharedAndOrdinaryMemory) {
  Csr matrix = tridiagonal(1'100'001, 0);
  matrix.values = distinct_numbers(matrix.values.size());
  const auto offsets = shared_copy(matrix.offsets);
  const auto columns = shared_copy(matrix.columns);
  const auto values = shared_copy(matrix.values);
  const std::int64_t rows = matrix.rows();
  const auto upload = [&](const SystemView& system) {
    const Session session = client().upload(system, {.path = path()});
    EXPECT_EQ(count_misplaced(session.row_sums()), 0);
  };
  const std::int64_t host_memory = client().status().host_memory_used();
  upload(view_matrix(v1::LAYOUT_CSR, rows, rows, offsets, columns, values));
  EXPECT_EQ(client().status().host_memory_used(), host_memory);
  upload(view_matrix(v1::LAYOUT_CSR, rows, rows, offsets, columns, matrix.values));
  upload(matrix.view());

  matrix.columns[1'000'000] = -3;
  EXPECT_THAT([&] { upload(matrix.view()); }, fails_with(ErrorCode::invalid_input, "entry 1000000"));
  matrix.columns.pop_back();
  EXPECT_THAT([&] { upload(matrix.view()); },
              fails_with(ErrorCode::invalid_input, "column_indices has 4400000"));
}

TEST_P(Transfer, RefusesATakenNameBeforeAnyArrayTravels) {
  client().upload(tridiagonal(10).view(), {.name = "a"});
  bool sent = false;
  const UploadSettings settings{
      .name = "a", .path = path(), .control = {.progress = [&](auto, auto) { sent = true; }}};
  EXPECT_THAT([&] { client().upload(tridiagonal(500'000).view(), settings); },
              fails_with(ErrorCode::already_exists));
  EXPECT_FALSE(sent);
}

TEST_P(Transfer, ReportsAnUploadsProgressAndLeavesNothingIfItIsCancelled) {
  const std::int64_t memory = device_memory();
  for (const int rows : {20'000, 1'200'000}) {
    const Csr matrix = tridiagonal(rows);
    std::vector<std::int64_t> left;
    const auto note = [&](std::int64_t done, std::int64_t total) { left.push_back(total - done); };
    client().upload(matrix.view(), {.path = path(), .control = {.progress = note}}).drop();
    ASSERT_GT(left.size(), rows > 20'000 ? 10 : 2);
    EXPECT_TRUE(std::ranges::is_sorted(left, std::greater()));
    EXPECT_EQ(left.back(), 0);

    std::stop_source stop;
    const Control control{.stop = stop.get_token(), .progress = [&](auto, auto) { stop.request_stop(); }};
    EXPECT_THAT([&] { client().upload(matrix.view(), {.path = path(), .control = control}); },
                fails_with(ErrorCode::cancelled));
    EXPECT_TRUE(eventually([&] {
      const v1::StatusReply status = client().status();
      return status.requests() == 0 && status.host_memory_used() == 0 && device_memory() == memory;
    }));
    EXPECT_THAT(client().sessions(), ::testing::IsEmpty());
  }
}

INSTANTIATE_TEST_SUITE_P(Paths, Transfer, each_device_and_path(), device_and_path_name);

}  // namespace
}  // namespace warmsolve::testing
