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
    if constexpr (std::is_integral_v<T>) {
      const auto bad = std::find_if_not(stored.begin(), stored.begin() + got,
                                        [](Stored value) { return std::in_range<T>(value); });
      if (const std::size_t place = bad - stored.begin(); place < got) {
        throw Error(source.name(), "element {} is {}, past the limit of {} for sizes and indices",
                    array.values.size() + place, *bad, kMaxIndex);
      }
    }
    const auto append = [&](std::vector<T>& to, const Stored* from) {
      reserve_toward(to, got, count);
      if constexpr (kParts == 1 && std::is_same_v<T, Stored>) {
        to.insert(to.end(), from, from + got);
        return;
      }
      to.resize(to.size() + got);
      T* added = to.data() + to.size() - got;
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8 is a number with a sign, not a character
      for (std::size_t k = 0; k < got; ++k) added[k] = static_cast<T>(from[kParts * k]);
    };
    append(array.values, stored.data());
    if constexpr (kParts == 2) append(array.imaginary, stored.data() + 1);
  }
}

}  // namespace warmsolve::io
