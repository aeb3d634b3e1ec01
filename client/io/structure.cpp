#include "client/io/structure.hpp"

#include <algorithm>
#include <utility>

#include "client/io/error.hpp"

namespace warmsolve::io {

void check_indices(std::span<const Index> indices, std::int64_t bound, std::string_view name,
                   std::string_view key) {
  const auto last = static_cast<Index>(std::min(bound - 1, kMaxIndex));
  const auto is_bad = [last](Index index) { return index < 0 || index > last; };
  if (std::ranges::count_if(indices, is_bad) == 0) return;  // Unlike a search, a count is vectorised.
  const auto bad = std::ranges::find_if(indices, is_bad);
  throw Error(name, "{}[{}] is {}, outside the range of 0 to {}", key, bad - indices.begin(), *bad,
              bound - 1);
}

void check_offsets(std::span<const Index> offsets, std::int64_t entries, std::string_view name,
                   std::string_view key) {
  if (const auto bad = std::ranges::is_sorted_until(offsets); bad != offsets.end()) {
    throw Error(name, "{}[{}] is {}, less than the {} before it", key, bad - offsets.begin(), bad[0],
                bad[-1]);
  }
  if (offsets.front() != 0 || offsets.back() != entries) {
    throw Error(name, "{} runs from {} to {}, where the data call for 0 to {}", key, offsets.front(),
                offsets.back(), entries);
  }
}

DenseBlock from_rows(DenseBlock block) {
  for (std::vector<double>* parts : {&block.values, &block.imaginary}) {
    if (block.rows == 1 || block.columns == 1 || parts->empty()) continue;
    std::vector<double> turned(parts->size());
    for (std::int64_t row = 0; row < block.rows; ++row) {
      for (std::int64_t column = 0; column < block.columns; ++column) {
        turned[column * block.rows + row] = (*parts)[row * block.columns + column];
      }
    }
    *parts = std::move(turned);
  }
  return block;
}

}  // namespace warmsolve::io
