#pragma once

#include <complex>
#include <concepts>
#include <cstddef>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "proto/error.hpp"
#include "proto/wire.hpp"

namespace warmsolve {

template <typename T>
concept Complex = std::same_as<T, std::complex<double>> || std::same_as<T, std::complex<float>>;

template <typename T>
concept Scalar = std::same_as<T, double> || std::same_as<T, float> || Complex<T>;

constexpr v1::ScalarType scalar_type_of(bool complex, bool single) {
  if (complex) return single ? v1::SCALAR_TYPE_COMPLEX64 : v1::SCALAR_TYPE_COMPLEX128;
  return single ? v1::SCALAR_TYPE_FLOAT32 : v1::SCALAR_TYPE_FLOAT64;
}

template <Scalar T>
constexpr v1::ScalarType scalar_type_of() {
  return scalar_type_of(Complex<T>, sizeof(std::real(T{})) == sizeof(float));
}

/// Calls `action` with a zero of the C++ type that `type` names.
template <typename Action>
auto with_scalar(v1::ScalarType type, Action action) {
  if (is_complex(type))
    return is_single(type) ? action(std::complex<float>{}) : action(std::complex<double>{});
  return is_single(type) ? action(0.0F) : action(0.0);
}

/// A view of contiguous numbers that remembers their type. Any array, vector or span of a Scalar converts to
/// it, as does a DeviceVector, and nothing else.
template <typename Byte>
class BasicNumbers {
  template <typename T>
  using Element = std::conditional_t<std::is_const_v<Byte>, const T, T>;

 public:
  BasicNumbers() = default;

  // NOLINTBEGIN(google-explicit-constructor, bugprone-forwarding-reference-overload): as std::span's are.
  template <std::ranges::contiguous_range Range, Scalar T = std::ranges::range_value_t<Range>>
  requires std::convertible_to<Range, std::span<Element<T>>> BasicNumbers(Range&& range)
      : type_(scalar_type_of<T>()),
        bytes_(reinterpret_cast<Byte*>(std::ranges::data(range)), std::ranges::size(range) * sizeof(T)) {}

  template <typename Other>
  requires std::same_as<const Other, Byte> BasicNumbers(BasicNumbers<Other> other)
      : type_(other.type()), bytes_(other.bytes()), on_device_(other.on_device()) {}
  // NOLINTEND(google-explicit-constructor, bugprone-forwarding-reference-overload)

  static BasicNumbers in_device_buffer(v1::ScalarType type, std::span<Byte> bytes) {
    BasicNumbers numbers;
    numbers.type_ = type;
    numbers.bytes_ = bytes;
    numbers.on_device_ = true;
    return numbers;
  }

  /// If so, the host must not read bytes().
  [[nodiscard]] bool on_device() const { return on_device_; }
  [[nodiscard]] v1::ScalarType type() const { return type_; }
  [[nodiscard]] std::span<Byte> bytes() const { return bytes_; }
  [[nodiscard]] bool empty() const { return bytes_.empty(); }
  [[nodiscard]] std::size_t size() const { return bytes_.size() / scalar_bytes(type_); }

  /// Throws an Error for numbers in a device buffer, saying what `purpose` needed of them.
  void require_host(std::string_view purpose) const {
    if (!on_device_ || empty()) return;
    throw Error(ErrorCode::invalid_input,
                std::string(purpose) + " needs numbers in host memory, but these are in a device buffer");
  }

  /// Calls `action` with the numbers as a std::span of their own type.
  template <typename Action>
  auto visit(Action action) const {
    require_host("reading or writing an array");
    return with_scalar(type_, [&]<typename T>(T /*zero*/) {
      return action(std::span(reinterpret_cast<Element<T>*>(bytes_.data()), bytes_.size() / sizeof(T)));
    });
  }

 private:
  v1::ScalarType type_ = v1::SCALAR_TYPE_FLOAT64;
  std::span<Byte> bytes_;
  bool on_device_ = false;
};

using Numbers = BasicNumbers<const std::byte>;
using MutableNumbers = BasicNumbers<std::byte>;

}  // namespace warmsolve
