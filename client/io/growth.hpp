#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <vector>

namespace warmsolve::io {

/// Makes room for `more` values. The count that a header declares is believed only as far as the data read
/// so far make it plausible, so a false header costs no memory, and a true one copies a 31st of the values.
template <class T>
void reserve_toward(std::vector<T>& values, std::size_t more, std::size_t declared) {
  constexpr std::size_t kTrust = 32;
  constexpr std::size_t kHugePage = 2 << 20;
  const std::size_t needed = values.size() + more;
  if (needed <= values.capacity()) return;
  while (declared / kTrust >= needed) declared /= kTrust;
  values.reserve(std::max(declared, needed));

  // Faulting small pages in would take longer than filling them.
  void* start = values.data();
  std::size_t bytes = values.capacity() * sizeof(T);
  if (std::align(kHugePage, kHugePage, start, bytes) != nullptr) {
    madvise(start, bytes - bytes % kHugePage, MADV_HUGEPAGE);
  }
}

}  // namespace warmsolve::io
