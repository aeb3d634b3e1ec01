#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "client/numbers.hpp"

namespace warmsolve {

/// Numbers of a type that is chosen at run time, and whatever keeps them alive.
struct OwnedNumbers {
  OwnedNumbers() = default;

  /// Takes over a std::vector or a Vector.
  template <std::ranges::contiguous_range Array>
  explicit OwnedNumbers(Array array) {
    const auto kept = std::make_shared<Array>(std::move(array));
    view = *kept;
    owner = kept;
  }

  static OwnedNumbers zeros(v1::ScalarType type, std::size_t count);

  MutableNumbers view;
  std::shared_ptr<void> owner;
};

/// What to do with a column that is not zero, but lies wholly below single precision's normal range.
enum class Underflow { refuse, allow };

/// Copies columns of `rows` numbers into as many numbers of another type. Throws an Error, with `name` and
/// the place, for a value that is not finite or overflows, for complex numbers where `to` is real, and for a
/// device buffer.
void convert(Numbers from, MutableNumbers to, std::int64_t rows, std::string_view name,
             Underflow underflow = Underflow::refuse);

/// If `numbers` have another type, points them to a converted copy, which the result keeps alive.
[[nodiscard]] OwnedNumbers match_type(Numbers& numbers, v1::ScalarType type, std::int64_t rows,
                                      std::string_view name);

}  // namespace warmsolve
