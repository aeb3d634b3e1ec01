#include "client/conversion.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "proto/error.hpp"
#include "proto/options.hpp"

namespace warmsolve {
namespace {

template <typename From, typename To>
void convert_column(std::span<const From> from, std::span<To> to, std::string_view name, std::size_t column,
                    Underflow underflow) {
  using Real = decltype(std::real(To{}));
  constexpr bool kNarrows = sizeof(Real) < sizeof(std::real(From{}));
  double largest = 0;
  for (std::size_t row = 0; row < from.size(); ++row) {
    const auto convert_part = [&](double part) {
      if (!(std::abs(part) <= std::numeric_limits<Real>::max())) {
        throw Error(
            ErrorCode::invalid_input,
            fmt::format("{} holds {} in row {} of column {} (from 0), which {}", name, part, row, column,
                        std::isfinite(part) ? "overflows single precision" : "is not finite"));
      }
      largest = std::max(largest, std::abs(part));
      return static_cast<Real>(part);
    };
    if constexpr (Complex<To>) {
      to[row] = To(convert_part(std::real(from[row])), convert_part(std::imag(from[row])));
    } else {
      to[row] = convert_part(std::real(from[row]));
    }
  }
  if (kNarrows && underflow == Underflow::refuse && largest > 0 &&
      largest < std::numeric_limits<Real>::min()) {
    throw Error(ErrorCode::invalid_input,
                fmt::format("{} holds nothing larger than {} in column {} (from 0), which underflows single "
                            "precision",
                            name, largest, column));
  }
}

}  // namespace

OwnedNumbers OwnedNumbers::zeros(v1::ScalarType type, std::size_t count) {
  return with_scalar(type, [&](auto zero) { return OwnedNumbers(std::vector(count, zero)); });
}

OwnedNumbers match_type(Numbers& numbers, v1::ScalarType type, std::int64_t rows, std::string_view name) {
  if (numbers.empty() || numbers.type() == type) return {};
  OwnedNumbers copy = OwnedNumbers::zeros(type, numbers.size());
  convert(numbers, copy.view, rows, name);
  numbers = copy.view;
  return copy;
}

void convert(Numbers from, MutableNumbers to, std::int64_t rows, std::string_view name, Underflow underflow) {
  if (rows < 1 || from.size() != to.size() || from.size() % rows != 0) {
    throw Error(ErrorCode::invalid_input,
                fmt::format("{} has {} numbers, which do not fill {} in columns of {}", name, from.size(),
                            to.size(), rows));
  }
  const std::string purpose =
      fmt::format("converting {} from {} to {}", name, choice_name(from.type()), choice_name(to.type()));
  from.require_host(purpose);
  to.require_host(purpose);
  if (!from.empty() && is_complex(from.type()) && !is_complex(to.type())) {
    throw Error(ErrorCode::invalid_input, fmt::format("{} is complex, where real numbers are needed", name));
  }
  from.visit([&](auto source) {
    to.visit([&](auto target) {
      for (std::size_t first = 0; first < source.size(); first += rows) {
        convert_column(source.subspan(first, rows), target.subspan(first, rows), name, first / rows,
                       underflow);
      }
    });
  });
}

}  // namespace warmsolve
