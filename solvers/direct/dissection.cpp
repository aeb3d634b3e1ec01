#include "solvers/direct/dissection.hpp"

#include <metis.h>

#include <limits>
#include <mutex>
#include <numeric>

namespace warmsolve::solvers::direct {
namespace {

/// Calls visit(i, j) once for each i ≠ j where a_ij or a_ji is stored.
template <class Visit>
void for_each_edge(const Matrix& a, Visit visit) {
  for (idx_t i = 0; i < a.rows; ++i) {
    for (idx_t k = a.offsets[i]; k < a.offsets[i + 1]; ++k) {
      const idx_t j = a.columns[k];
      if (j != i) visit(i, j);
      if (!std::binary_search(a.columns + a.offsets[j], a.columns + a.offsets[j + 1], i)) visit(j, i);
    }
  }
}

}  // namespace

Array<std::int32_t> dissect(const Matrix& matrix, const Memory& memory) {
  if (matrix.entries > std::numeric_limits<idx_t>::max() / 2) return {};
  idx_t rows = matrix.rows;

  // Each offset starts at its row's end, and moves to its beginning as the row is filled.
  const auto offsets = allocate<idx_t>(memory, rows + 1);
  std::fill_n(offsets.get(), rows + 1, 0);
  for_each_edge(matrix, [&](idx_t i, idx_t) { ++offsets[i]; });
  std::partial_sum(offsets.get(), offsets.get() + rows + 1, offsets.get());
  const auto neighbours = allocate<idx_t>(memory, offsets[rows]);
  for_each_edge(matrix, [&](idx_t i, idx_t j) { neighbours[--offsets[i]] = j; });

  const auto order = allocate<idx_t>(memory, rows);
  auto places = allocate<idx_t>(memory, rows);
  // METIS swaps signal handlers, and draws from the process's one rand().
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (METIS_NodeND(&rows, offsets.get(), neighbours.get(), nullptr, nullptr, order.get(), places.get()) !=
      METIS_OK) {
    return {};
  }
  for (idx_t i = 0; i < rows; ++i) ++places[i];
  return places;
}

}  // namespace warmsolve::solvers::direct
