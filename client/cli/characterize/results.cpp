#include "client/cli/characterize/results.hpp"

#include <algorithm>
#include <cmath>

namespace warmsolve::cli::characterize {

Figure summarise(std::vector<double> samples) {
  std::ranges::sort(samples);
  return {samples[(samples.size() - 1) / 2], samples.front(), samples.back(),
          static_cast<int>(samples.size())};
}

std::optional<std::int64_t> gpu_wins_from(const Solves& solves) {
  std::optional<std::int64_t> rows;
  for (std::size_t k = std::min(solves.cpu.size(), solves.gpu.size()); k-- > 0;) {
    if (solves.gpu[k].warm.median >= solves.cpu[k].warm.median) break;
    rows = solves.gpu[k].rows;
  }
  return rows;
}

std::optional<std::int64_t> solves_to_repay(const SolveTimes& cpu, const SolveTimes& gpu) {
  const double saving = cpu.warm.median - gpu.warm.median;
  if (saving <= 0) return std::nullopt;
  return std::max<std::int64_t>(1, std::llround(std::ceil((gpu.cold.median - gpu.warm.median) / saving)));
}

}  // namespace warmsolve::cli::characterize
