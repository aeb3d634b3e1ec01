#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "client/cli/characterize/document.hpp"
#include "client/cli/layout.hpp"

namespace warmsolve::cli::characterize {
namespace {

using Mode = Figure BlockTimes::*;

std::string ms(const Figure& figure) {
  return significant(figure.median) + " ms";
}

std::string times(double ratio) {
  return ratio < 9.95 ? fmt::format("{:.1f} times", ratio) : grouped(std::llround(ratio)) + " times";
}

const BlockTimes& fastest(const DenseProduct& dense, Mode mode) {
  return *std::ranges::min_element(dense.blocks, {},
                                   [&](const BlockTimes& row) { return (row.*mode).median; });
}

const BlockTimes& slowest(const DenseProduct& dense, Mode mode) {
  return *std::ranges::max_element(dense.blocks, {},
                                   [&](const BlockTimes& row) { return (row.*mode).median; });
}

Finding residency(const DenseProduct& dense) {
  const Figure& resident = fastest(dense, &BlockTimes::resident).resident;
  const Figure& streamed = fastest(dense, &BlockTimes::streamed).streamed;
  const Figure& uploaded = fastest(dense, &BlockTimes::uploaded).uploaded;
  return {fmt::format("A resident matrix multiplies {} as fast as one that is uploaded each time",
                      times(uploaded.median / resident.median)),
          fmt::format(
              "At its best block size, a {0} x {0} product takes {1} resident ({2} GB/s), {3} streamed from "
              "host memory and {4} uploaded each time.",
              grouped(dense.rows), ms(resident),
              significant(static_cast<double>(dense.bytes()) / 1e6 / resident.median), ms(streamed),
              ms(uploaded))};
}

bool block_size_matters(const DenseProduct& dense, Mode mode) {
  return (slowest(dense, mode).*mode).least > (fastest(dense, mode).*mode).greatest;
}

std::string effect_of_blocks(const DenseProduct& dense, Mode mode) {
  if (!block_size_matters(dense, mode)) return "the sizes differ by less than their spreads";
  const BlockTimes& best = fastest(dense, mode);
  const BlockTimes& worst = slowest(dense, mode);
  return fmt::format("blocks of {} take {:.0f}% longer than blocks of {}", grouped(worst.block),
                     100 * ((worst.*mode).median / (best.*mode).median - 1), grouped(best.block));
}

Finding block_size(const DenseProduct& dense) {
  return {block_size_matters(dense, &BlockTimes::resident)
              ? fmt::format("Blocks of {} suit a resident product best",
                            grouped(fastest(dense, &BlockTimes::resident).block))
              : "Block size makes no clear difference to a resident product",
          fmt::format("Resident, {}. Streamed, {}.", effect_of_blocks(dense, &BlockTimes::resident),
                      effect_of_blocks(dense, &BlockTimes::streamed))};
}

void compare_devices(const Solves& solves, std::vector<Finding>& found) {
  const std::size_t common = std::min(solves.cpu.size(), solves.gpu.size());
  if (common == 0) return;
  const SolveTimes& cpu = solves.cpu[common - 1];
  const SolveTimes& gpu = solves.gpu[common - 1];
  const std::string at_largest = fmt::format("At {} rows, a warm solve takes {} on the GPU and {} on the CPU",
                                             grouped(gpu.rows), ms(gpu.warm), ms(cpu.warm));
  const auto from = gpu_wins_from(solves);
  if (!from) {
    found.push_back({"The GPU does not win at the largest size measured", at_largest + "."});
    return;
  }
  const std::size_t first = std::ranges::find(solves.gpu, *from, &SolveTimes::rows) - solves.gpu.begin();
  found.push_back({fmt::format("The GPU wins from {} rows", grouped(*from)),
                   fmt::format("{} {}: {} as fast.",
                               first == 0 ? "That is the smallest size measured."
                                          : fmt::format("At {} rows it does not yet.",
                                                        grouped(solves.gpu[first - 1].rows)),
                               at_largest, times(cpu.warm.median / gpu.warm.median))});

  const auto repaying = [&](std::size_t k) {
    return counted(solves_to_repay(solves.cpu[k], solves.gpu[k]).value_or(0), "solve", "solves");
  };
  found.push_back(
      {fmt::format("At {} rows, an upload is repaid by {}", grouped(gpu.rows), repaying(common - 1)),
       fmt::format(
           "Uploading and setting up on the GPU takes {} ms, and each solve then saves {} ms.{}",
           significant(gpu.cold.median - gpu.warm.median), significant(cpu.warm.median - gpu.warm.median),
           first + 1 < common ? fmt::format(" At {} rows it takes {}.", grouped(*from), repaying(first))
                              : "")});
}

Finding where_time_goes(const SolveTimes& solve) {
  const double percent = 100 * solve.copies.median / solve.warm.median;
  return {
      fmt::format("Copies take {}{:.0f}% of a warm solve", percent < 1 ? "under " : "",
                  std::max(percent, 1.0)),
      fmt::format(
          "At {} rows, copying b and x takes {} of {}. The first solve takes {}, with its upload and set-up.",
          grouped(solve.rows), ms(solve.copies), ms(solve.warm), ms(solve.cold))};
}

Finding memory(const Results& results) {
  const double rate = results.bandwidths.memory.median;
  const double peak = results.machine.peak_bandwidth;
  std::string detail =
      peak > 0 ? fmt::format("That is {:.0f}% of its rated {} GB/s. ", 100 * rate / peak, significant(peak))
               : "";
  if (const auto& bus = results.bandwidths.to_device_pinned) {
    detail +=
        fmt::format("PCIe carries {} GB/s to it, so sending a byte takes {} as long as reading it there.",
                    significant(bus->median), times(rate / bus->median));
  } else {
    detail += "That bounds every product and solve that is too large for the caches.";
  }
  return {fmt::format("The {} reads its memory at {} GB/s", results.machine.is_gpu() ? "GPU" : "CPU",
                      significant(rate)),
          detail};
}

}  // namespace

std::vector<Finding> findings(const Results& results) {
  std::vector<Finding> found{residency(results.dense), block_size(results.dense)};
  compare_devices(results.solves, found);
  const auto& own = results.machine.is_gpu() ? results.solves.gpu : results.solves.cpu;
  if (!own.empty()) found.push_back(where_time_goes(own.back()));
  found.push_back(memory(results));
  return found;
}

}  // namespace warmsolve::cli::characterize
