#include "proto/event_log.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace warmsolve {
namespace {

constexpr const char* kMatrixCopy = "MatCopyToDevice";
constexpr const char* kCopyIn = "CopyToDevice";
constexpr const char* kCopyOut = "CopyFromDevice";
constexpr std::string_view kRecording = "KSPSetUp";

/// The least that a kernel adds to a request that is not logged.
constexpr double kGpuLaunchMs = 2.5e-3;
constexpr double kCpuLaunchMs = 0.3e-3;
/// A kernel that reaches less of the peak bandwidth than this is waiting for something else.
constexpr double kBusyShare = 0.4;

void insert(v1::EventLog& log, int place, const v1::Event& event) {
  auto& events = *log.mutable_events();
  *events.Add() = event;
  std::rotate(events.pointer_begin() + place, events.pointer_end() - 1, events.pointer_end());
}

void accumulate(v1::Event& sum, const v1::Event& part) {
  sum.set_fused(sum.fused() || part.fused());
  sum.set_count(sum.count() + part.count());
  sum.set_kernels(sum.kernels() + part.kernels());
  sum.set_wall_ms(sum.wall_ms() + part.wall_ms());
  if (part.has_device_ms()) sum.set_device_ms(sum.device_ms() + part.device_ms());
  sum.set_flops(sum.flops() + part.flops());
  sum.set_bytes(sum.bytes() + part.bytes());
}

/// To the event with the same name and ancestors, or else after its siblings. Returns its place.
int add_event(v1::EventLog& log, std::span<const int> ancestors, const v1::Event& event) {
  const auto depth = static_cast<int>(ancestors.size());
  int place = ancestors.empty() ? 0 : ancestors.back() + 1;
  for (; place < log.events_size() && log.events(place).depth() >= depth; ++place) {
    if (log.events(place).depth() > depth || log.events(place).name() != event.name()) continue;
    accumulate(*log.mutable_events(place), event);
    return place;
  }
  insert(log, place, event);
  log.mutable_events(place)->set_depth(depth);
  return place;
}

void insert_copies(v1::EventLog& log, int place, const char* name, const v1::Copies& copies, double wall_ms) {
  if (copies.count() == 0) return;
  v1::Event event;
  event.set_name(name);
  event.set_count(copies.count());
  event.set_wall_ms(wall_ms);
  if (copies.has_device_ms()) event.set_device_ms(copies.device_ms());
  event.set_bytes(static_cast<double>(copies.bytes()));
  insert(log, place, event);
}

/// The waits for a streamed matrix's blocks, which the solver logs inside its product.
bool is_streaming(const v1::Event& event) {
  return event.name() == "MatStream";
}

v1::Copies vectors_to_device(const v1::SolveReport& report) {
  v1::Copies copies = report.transfers().to_device();
  for (const v1::Event& event : report.log().events()) {
    if (!is_streaming(event)) continue;
    copies.clear_device_ms();
    copies.set_count(copies.count() - event.count());
    copies.set_bytes(copies.bytes() - static_cast<std::int64_t>(event.bytes()));
  }
  return copies;
}

void list_copies(v1::SolveReport& report) {
  v1::EventLog& log = *report.mutable_log();
  auto& events = *log.mutable_events();
  const auto is_copy = [](const v1::Event& event) {
    return event.depth() == 0 &&
           (event.name() == kMatrixCopy || event.name() == kCopyIn || event.name() == kCopyOut);
  };
  events.erase(std::remove_if(events.begin(), events.end(), is_copy), events.end());
  const auto work = std::find_if(events.begin(), events.end(), [](const v1::Event& event) {
    return event.depth() == 0 && event.name() != kAssemblyEvent && event.name() != kSetUpEvent;
  });
  const v1::Timing& timing = report.timing_ms();
  insert_copies(log, static_cast<int>(work - events.begin()), kCopyIn, vectors_to_device(report),
                timing.to_device());
  insert_copies(log, events.size(), kCopyOut, report.transfers().from_device(), timing.from_device());
  v1::Copies upload;
  upload.set_count(timing.upload() > 0 ? 1 : 0);
  insert_copies(log, 0, kMatrixCopy, upload, timing.upload());
}

/// What the request would have taken without its log, in milliseconds. The loop's own wall clock is of no
/// use for that, so the kernels' times and their number stand in for it.
struct Shares {
  double transfer = 0;
  double latency = 0;
  double bandwidth = 0;
  double setup = 0;
  std::int64_t kernels = 0;
  double bytes = 0;     ///< Of the kernels that have a formula for them,
  double bytes_ms = 0;  ///< and those kernels' time.
};

void add_kernels(Shares& shares, const v1::Event& event, double peak_bandwidth) {
  const double ms = event.has_device_ms() ? event.device_ms() : event.wall_ms();
  const double launching =
      static_cast<double>(event.kernels()) * (event.has_device_ms() ? kGpuLaunchMs : kCpuLaunchMs);
  const double running = std::max(0.0, ms - launching);
  const bool measurable = peak_bandwidth > 0 && event.bytes() > 0;
  const double moving =
      measurable ? std::min(running, 1e3 * event.bytes() / (kBusyShare * peak_bandwidth)) : running;
  shares.bandwidth += moving;
  shares.latency += launching + running - moving;
  shares.kernels += event.kernels();
  shares.bytes += event.bytes();
  if (event.bytes() > 0) shares.bytes_ms += ms;
}

Shares share_out(const v1::SolveReport& report) {
  const v1::Timing& timing = report.timing_ms();
  const auto& events = report.log().events();
  Shares shares;
  for (int k = 0; k < events.size(); ++k) {
    const v1::Event& event = events[k];
    const bool is_group = k + 1 < events.size() && events[k + 1].depth() > event.depth();
    if (event.name() == kRecording) shares.setup += event.wall_ms();
    if (is_streaming(event)) {
      shares.transfer += event.wall_ms();
    } else if (!is_group && event.kernels() > 0) {
      add_kernels(shares, event, report.log().peak_bandwidth());
    }
  }
  shares.transfer += timing.to_device() + timing.from_device();

  // Only the total shows whether the set-up was this request's, and what the way to the daemon took.
  const double rest = timing.total() > 0
                          ? std::max(0.0, timing.total() - timing.queue() - timing.to_device() -
                                              timing.solve() - timing.from_device())
                          : timing.upload() + timing.setup();
  shares.setup += std::min(rest, timing.setup());
  shares.transfer += rest - std::min(rest, timing.setup());
  return shares;
}

std::string speed_of(const Shares& shares, double peak_bandwidth) {
  if (shares.bytes_ms <= 0) return "";
  const double per_second = 1e3 * shares.bytes / shares.bytes_ms;
  return fmt::format(
      ", at {:.1f} GB/s{}", per_second / 1e9,
      peak_bandwidth > 0 ? fmt::format(" ({:.0f}% of the peak)", 100 * per_second / peak_bandwidth) : "");
}

void judge(v1::SolveReport& report) {
  struct Cause {
    double ms;
    v1::Bound bound;
    std::string words;
    std::string evidence{};
  };
  const Shares shares = share_out(report);
  v1::EventLog& log = *report.mutable_log();
  const std::array<Cause, 4> causes{{
      {shares.transfer, v1::BOUND_TRANSFER, "transfer: carrying the request and its data"},
      {shares.latency, v1::BOUND_LAUNCH_LATENCY,
       fmt::format("launch latency: starting and waiting on {} kernel{}", shares.kernels,
                   shares.kernels == 1 ? "" : "s")},
      {shares.bandwidth, v1::BOUND_BANDWIDTH, "bandwidth: passing through memory",
       speed_of(shares, log.peak_bandwidth())},
      {shares.setup, v1::BOUND_SET_UP, "set-up: preparing the matrix and the solver",
       ", which a warm request is spared"},
  }};
  const Cause& cause = *std::ranges::max_element(causes, {}, &Cause::ms);
  log.set_bound(cause.bound);
  log.set_summary(
      fmt::format("Bounded by {} takes about {:.3f} of {:.3f} ms without this log{}.", cause.words, cause.ms,
                  shares.transfer + shares.latency + shares.bandwidth + shares.setup, cause.evidence));
}

}  // namespace

void append_log(v1::EventLog& whole, const v1::EventLog& part) {
  std::vector<int> ancestors;
  for (const v1::Event& event : part.events()) {
    ancestors.resize(std::min<std::size_t>(event.depth(), ancestors.size()));
    ancestors.push_back(add_event(whole, ancestors, event));
  }
}

void conclude_log(v1::SolveReport& report) {
  if (!report.has_log()) return;
  list_copies(report);
  judge(report);
}

}  // namespace warmsolve
