#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "client/io/arrays.hpp"
#include "client/io/error.hpp"
#include "client/io/growth.hpp"
#include "client/io/source.hpp"

namespace warmsolve::io {

/// Reads `count` numbers into `array.values`, or fewer if the member ends first. Each is `kParts` of Stored:
/// one, or a real part and one for `array.imaginary`. `swapped` says that their bytes are in the other order.
template <class Stored, int kParts = 1, class AnyArray>
void read_binary(Source& source, std::size_t count, bool swapped, AnyArray& array) {
  using T = typename decltype(array.values)::value_type;
  constexpr std::size_t kAtOnce = 1 << 16;
  std::vector<Stored> stored;
  for (bool more = true; more && array.values.size() < count;) {
    stored.resize(kParts * std::min(kAtOnce, count - array.values.size()));
    const std::span bytes(reinterpret_cast<char*>(stored.data()), stored.size() * sizeof(Stored));
    const std::size_t got = source.read(bytes) / (kParts * sizeof(Stored));
    more = kParts * got == stored.size();
    for (std::size_t at = 0; swapped && at < bytes.size(); at += sizeof(Stored)) {
      std::reverse(&bytes[at], &bytes[at] + sizeof(Stored));
    }
    reserve_toward(array.values, got, count);
    if constexpr (kParts == 2) reserve_toward(array.imaginary, got, count);
    for (std::size_t k = 0; k < kParts * got; k += kParts) {
      if constexpr (std::is_integral_v<T>) {
        if (!std::in_range<T>(stored[k])) {
          throw Error(source.name(), "element {} is {}, past the limit of {} for sizes and indices",
                      array.values.size(), stored[k], kMaxIndex);
        }
      }
      array.values.push_back(static_cast<T>(stored[k]));
      if constexpr (kParts == 2) array.imaginary.push_back(static_cast<T>(stored[k + 1]));
    }
  }
}

}  // namespace warmsolve::io
