#include <algorithm>
#include <complex>

#include "tests/support/served.hpp"

namespace warmsolve::testing {
namespace {

class DeviceVectors : public ServiceTest {
 protected:
  DeviceVector<> on_device(const std::vector<double>& numbers) {
    DeviceVector vector = client().allocate_on_device(numbers.size());
    vector.copy_from(numbers);
    return vector;
  }

  static std::vector<double> on_host(const DeviceVector<>& vector) {
    std::vector<double> numbers(vector.size(), -1);
    vector.copy_to(numbers);
    return numbers;
  }

  std::int64_t device_memory() { return client().status().devices(0).memory_used(); }
};

TEST_P(DeviceVectors, AreSolvedInPlaceWithNoCopy) {
  start();
  constexpr std::size_t kRows = 1001;
  const Session session = client().upload(tridiagonal(kRows, 0).view());
  for (const std::size_t columns : {1, 19}) {
    DeviceVector b = on_device(distinct_numbers(kRows * columns, 2));
    DeviceVector x = client().allocate_on_device(b.size());
    EXPECT_EQ(x.on_gpu(), GetParam() == "cuda");
    EXPECT_THAT(on_host(x), ::testing::Each(0));
    const auto report = session.solve(b, x, {.path = v1::PATH_DEVICE});
    EXPECT_EQ(count_misplaced(on_host(x)), 0);
    EXPECT_EQ(report.transfers().path(), v1::PATH_DEVICE);
    EXPECT_EQ(report.transfers().to_device().bytes() + report.transfers().from_device().bytes(), 0);
    session.solve(b, b);
    EXPECT_EQ(count_misplaced(on_host(b)), 0);
  }
}

TEST_P(DeviceVectors, MixWithHostMemoryWholeOrInPart) {
  start();
  const Session session = client().upload(tridiagonal(10).view());
  DeviceVector device = client().allocate_on_device(35);
  std::vector<double> host(35);
  for (int mix = 0; mix < 8; ++mix) {
    const auto place = [&](std::size_t i) {
      return (mix >> i & 1) != 0 ? device.part(5 + 10 * i, 10) : std::span(host).subspan(5 + 10 * i, 10);
    };
    const double scale = mix + 1;
    std::ranges::fill(host, -1);
    std::ranges::copy(ends(10, scale), &host[5]);
    std::fill_n(&host[15], 10, scale);
    device.copy_from(host);
    EXPECT_EQ(session.solve(place(0), place(2), {.guess = place(1)}).iterations(), 0) << mix;
    if (place(2).on_device()) device.copy_to(std::span(host).last(10), 25);
    EXPECT_THAT(std::vector(host.begin() + 25, host.end()), all_near(scale)) << mix;
  }
}

TEST_P(DeviceVectors, HoldTheValuesOfAnUploadOrAnUpdate) {
  start();
  const Csr matrix = tridiagonal(1000, 0);
  DeviceVector values = on_device(matrix.values);
  const Session session =
      client().upload(view_matrix(v1::LAYOUT_CSR, 1000, 1000, matrix.offsets, matrix.columns, values));
  EXPECT_THAT(session.row_sums(), all_near(2));
  values.copy_from(distinct_numbers(1000));
  EXPECT_EQ(session.update(values).path(), v1::PATH_DEVICE);
  EXPECT_EQ(count_misplaced(session.row_sums()), 0);
}

TEST_P(DeviceVectors, AreRefusedWhereverTheHostWouldHaveToReadThem) {
  start({"--listen", "127.0.0.1:0"});
  const Csr matrix = tridiagonal(10, 0);
  const Session session = client().upload(matrix.view());
  DeviceVector full = client().allocate_on_device(10);
  DeviceVector single = client().allocate_on_device<float>(10);
  std::vector<double> host(10);
  std::vector<std::complex<double>> complex(10);
  const auto refused = [](const std::string& text) { return fails_with(ErrorCode::invalid_input, text); };
  EXPECT_THAT([&] { session.solve(single, host); }, refused("not all float64 needs numbers in host memory"));
  EXPECT_THAT([&] { session.solve(complex, complex, {.guess = full}); }, refused("device buffer"));
  EXPECT_THAT([&] { session.update(single); }, refused("converting the update from float32 to float64"));
  EXPECT_THAT([&] { session.row_sums(full); }, refused("device buffer"));
  EXPECT_THAT([&] { session.solve(full, full, {.path = v1::PATH_STREAM}); }, refused("path stream"));
  EXPECT_THAT([&] { session.solve(host, host, {.path = v1::PATH_DEVICE}); }, refused("allocate_on_device"));
  const SystemView system = view_matrix(v1::LAYOUT_CSR, 10, 10, matrix.offsets, matrix.columns, full);
  EXPECT_THAT([&] { return client().find_or_upload(system); }, refused("by its contents"));
  EXPECT_THAT([&] { return full.part(4, 7); }, refused("past the end"));
  EXPECT_THAT([&] { full.copy_from(host, 1); }, refused("past the end"));

  const Session others = Client({.address = daemon().address()}).open(session.id());
  EXPECT_THAT([&] { others.solve(full, full); }, refused("only the client that allocated it"));
  const Client remote({.address = client().status().addresses(1)});
  EXPECT_THAT([&] { return remote.allocate_on_device(1); }, refused("Unix socket"));
  expect_still_solves(client());
}

TEST_P(DeviceVectors, CountAgainstTheDevicesLimitUntilTheyOrTheirClientGo) {
  start({"--memory-limit", "64MiB"});
  const std::int64_t before = device_memory();
  constexpr std::size_t kCount = 5 << 20;
  for (int round = 0; round < 3; ++round) {
    const DeviceVector held = client().allocate_on_device(kCount);
    EXPECT_GE(device_memory(), before + kCount * sizeof(double));
    EXPECT_THAT([&] { return client().allocate_on_device(kCount); },
                fails_with(ErrorCode::out_of_resources, "out of device memory"));
  }
  EXPECT_THAT([&] { return client().allocate_on_device(std::size_t{1} << 59); },
              fails_with(ErrorCode::out_of_resources, "67108864"));
  EXPECT_EQ(client().allocate_on_device(0).size(), 0);

  DeviceVector orphan = Client({.address = daemon().address()}).allocate_on_device(10);
  EXPECT_TRUE(eventually([&] { return device_memory() == before; }));
  orphan.copy_from(distinct_numbers(10));
  EXPECT_EQ(count_misplaced(on_host(orphan)), 0);
}

INSTANTIATE_TEST_SUITE_P(Devices, DeviceVectors, each_device_and_staged(), device_name);

}  // namespace
}  // namespace warmsolve::testing
