#include <nlohmann/json.hpp>

#include "client/cli/characterize/document.hpp"
#include "client/cli/characterize/report.hpp"

namespace warmsolve::cli::characterize {
namespace {

using Json = nlohmann::ordered_json;

Json describe(std::int64_t number) {
  return number;
}

Json describe(const Figure& figure) {
  return {
      {"median", figure.median}, {"spread", {figure.least, figure.greatest}}, {"repeats", figure.repeats}};
}

Json describe(const Machine& machine) {
  return {{"device", machine.device},
          {"model", machine.model},
          {"address", machine.address},
          {"path", machine.path},
          {"memory_limit", machine.memory_limit},
          {"peak_bandwidth_gb_s", machine.peak_bandwidth}};
}

Json describe(const BlockTimes& row) {
  return {{"block", row.block},
          {"resident_ms", describe(row.resident)},
          {"streamed_ms", describe(row.streamed)},
          {"uploaded_ms", describe(row.uploaded)}};
}

Json describe(const SolveTimes& size) {
  return {{"rows", size.rows},
          {"iterations", size.iterations},
          {"cold_ms", describe(size.cold)},
          {"warm_ms", describe(size.warm)},
          {"copies_ms", describe(size.copies)}};
}

Json describe(const Finding& finding) {
  return {{"headline", finding.headline}, {"detail", finding.detail}};
}

template <class T>
Json describe(const std::optional<T>& value) {
  return value ? describe(*value) : Json();
}

template <class T>
Json describe(const std::vector<T>& values) {
  Json array = Json::array();
  for (const T& value : values) array.push_back(describe(value));
  return array;
}

Json describe(const Solves& solves) {
  Json gpu = describe(solves.gpu);
  for (std::size_t k = 0; k < solves.gpu.size(); ++k) {
    gpu[k]["solves_to_repay"] =
        k < solves.cpu.size() ? describe(solves_to_repay(solves.cpu[k], solves.gpu[k])) : Json();
  }
  return {
      {"cpu", describe(solves.cpu)}, {"gpu", gpu}, {"gpu_wins_from_rows", describe(gpu_wins_from(solves))}};
}

}  // namespace

Json as_json(const Results& results) {
  const Bandwidths& rates = results.bandwidths;
  const Latencies& times = results.latencies;
  return {{"version", results.version},
          {"date", results.date},
          {"host", results.host},
          {"seconds", results.seconds},
          {"machine", describe(results.machine)},
          {"comparison", describe(results.comparison)},
          {"findings", describe(findings(results))},
          {"notes", conditions(results)},
          {"bandwidth_gb_s",
           {{"memory", describe(rates.memory)},
            {"to_device_pinned", describe(rates.to_device_pinned)},
            {"from_device_pinned", describe(rates.from_device_pinned)},
            {"to_device_pageable", describe(rates.to_device_pageable)},
            {"from_device_pageable", describe(rates.from_device_pageable)},
            {"upload", describe(rates.upload)}}},
          {"latency_us",
           {{"launch", describe(times.launch)},
            {"smallest_product", describe(times.smallest_product)},
            {"grpc_call", describe(times.grpc_call)}}},
          {"dense", {{"rows", results.dense.rows}, {"blocks", describe(results.dense.blocks)}}},
          {"solves", describe(results.solves)}};
}

}  // namespace warmsolve::cli::characterize
