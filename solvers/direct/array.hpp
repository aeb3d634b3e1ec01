#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>

#include "solvers/direct/factors.hpp"

namespace warmsolve::solvers::direct {

struct Release {
  const Memory* memory = nullptr;
  std::int64_t bytes = 0;
  void operator()(void* data) const { memory->release(data, bytes); }
};

/// Uninitialised elements from a Memory, which must outlive them.
template <class T>
using Array = std::unique_ptr<T[], Release>;

template <class T>
Array<T> allocate(const Memory& memory, std::int64_t size) {
  const std::int64_t bytes = std::max<std::int64_t>(size, 1) * sizeof(T);
  return {static_cast<T*>(memory.allocate(bytes)), Release{&memory, bytes}};
}

}  // namespace warmsolve::solvers::direct
