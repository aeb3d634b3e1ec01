#pragma once

// How the CPU's products read a packed matrix's values.

#include <type_traits>

#include "solvers/matrix/packed.hpp"

namespace warmsolve::solvers::WS_FIELD {

/// The processor's own prefetcher loses the stream among the reads of x. A prefetch past the end is harmless.
template <class T>
void prefetch_ahead(const T* piece, int entries) {
  constexpr int kLine = 64;
  constexpr int kDistance = 6144;
  const auto* bytes = reinterpret_cast<const char*>(piece);
  for (int offset = 0; offset < entries * static_cast<int>(sizeof(T)); offset += kLine)
    __builtin_prefetch(bytes + kDistance + offset);
}

/// The values themselves, or halves as floats in `room`.
template <class Value>
const Wider<Value, float>* as_numbers(const Value* stored, [[maybe_unused]] int count,
                                      [[maybe_unused]] float* room) {
  if constexpr (std::is_same_v<Value, Half>) {
    widen(stored, count, room);
    return room;
  } else {
    return stored;
  }
}

}  // namespace warmsolve::solvers::WS_FIELD
