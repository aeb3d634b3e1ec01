#include "client/cli/characterize/measure.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "client/cli/activity.hpp"
#include "proto/host.hpp"

namespace warmsolve::cli::characterize {
namespace {

constexpr double kGiga = 1e9;
constexpr std::array<float, 1> kOne{1};

UploadSettings as_temporary(UploadSettings settings) {
  settings.temporary = true;
  return settings;
}

std::optional<Figure> figure_of(const google::protobuf::RepeatedField<double>& samples, double factor) {
  if (samples.empty()) return std::nullopt;
  return repeated(samples.size(), [&, k = 0]() mutable { return factor * samples[k++]; });
}

/// Each sample is the mean of several calls, since one alone shows mostly the scheduler.
template <class Call>
Figure microseconds(int repeats, Call call) {
  constexpr int kCalls = 20;
  call();
  return repeated(repeats, [&] {
    Stopwatch watch;
    for (int k = 0; k < kCalls; ++k) call();
    return 1e3 * watch.lap() / kCalls;
  });
}

}  // namespace

Uploaded::Uploaded(const Client& client, const SystemView& system, UploadSettings settings)
    : session_(client.upload(system, as_temporary(std::move(settings)))) {}

Uploaded::~Uploaded() {
  try {
    session_.drop();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it also ends with the client.
  }
}

Machine identify(const Client& client) {
  const v1::DeviceInfo device = client.status().devices(0);
  std::array<float, 1> y{};
  const v1::Path path = Uploaded(client, view_dense(1, 1, kOne), {})->multiply(kOne, y).transfers().path();
  return {.device = device.name(),
          .model = device.model(),
          .path = choice_name(path),
          .memory_limit = device.memory_limit(),
          .peak_bandwidth = device.peak_bandwidth() / kGiga};
}

std::int64_t spare_memory(const Client& client) {
  const v1::StatusReply status = client.status();
  const v1::DeviceInfo& device = status.devices(0);
  return std::min({(device.memory_limit() - device.memory_used()) / 2,
                   (status.host_memory_limit() - status.host_memory_used()) / 3, physical_memory() / 6});
}

void measure_hardware(const Client& client, const Effort& effort, Results& results) {
  Activity measuring("measuring bandwidth and latency");
  const Control control = measuring.control({});
  const v1::ProbeReply probe = client.probe(effort.repeats, control);
  Bandwidths& rates = results.bandwidths;
  rates.memory = figure_of(probe.memory_bandwidth(), 1 / kGiga).value_or(Figure());
  rates.to_device_pinned = figure_of(probe.to_device_pinned(), 1 / kGiga);
  rates.from_device_pinned = figure_of(probe.from_device_pinned(), 1 / kGiga);
  rates.to_device_pageable = figure_of(probe.to_device_pageable(), 1 / kGiga);
  rates.from_device_pageable = figure_of(probe.from_device_pageable(), 1 / kGiga);

  Latencies& times = results.latencies;
  if (results.machine.is_gpu()) times.launch = figure_of(probe.launch_ms(), 1e3);
  const Uploaded session(client, view_dense(1, 1, kOne), {.control = control});
  const Vector<float> x = client.allocate<float>(1);
  Vector<float> y = client.allocate<float>(1);
  times.smallest_product =
      microseconds(effort.repeats, [&] { session->multiply(x, y, {.control = control}); });
  times.grpc_call = microseconds(effort.repeats, [&] { return client.status(); });
}

}  // namespace warmsolve::cli::characterize
