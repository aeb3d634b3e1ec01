#pragma once

#include <unistd.h>

#include <cstdint>

namespace warmsolve {

/// This host's memory, in bytes.
inline std::int64_t physical_memory() {
  return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

}  // namespace warmsolve
