#pragma once

#include <fmt/format.h>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "client/client.hpp"

// The package's arguments as the client's views and settings. _native.pyi describes each type, and the
// package has already given arrays a type and a layout that the client takes.
namespace warmsolve::python {

namespace nb = nanobind;

using HostArray = nb::ndarray<nb::ro, nb::f_contig, nb::device::cpu>;
using DeviceRange = std::tuple<std::uintptr_t, std::size_t, std::string>;
using Operand = std::optional<std::variant<HostArray, DeviceRange>>;
using Matrix = std::tuple<std::string, std::int64_t, std::int64_t, HostArray, HostArray, Operand>;
using OptionTexts = std::vector<std::pair<std::string, std::string>>;

/// The value of an enum that users know by this word.
template <typename Enum>
Enum choice(std::string_view name, const std::string& word) {
  const auto& type = *google::protobuf::GetEnumDescriptor<Enum>();
  std::vector<std::string> words;
  for (int i = 0; i < type.value_count(); ++i) {
    const int number = type.value(i)->number();
    if (words.emplace_back(choice_name(type, number)) == word) return static_cast<Enum>(number);
  }
  throw Error(ErrorCode::invalid_input,
              fmt::format("{} must be one of {}, not {}", name, fmt::join(words, ", "), in_quotes(word)));
}

/// The package passes only writable arrays where the client writes.
inline MutableNumbers numbers_of(const HostArray& array) {
  const bool complex = array.dtype().code == static_cast<std::uint8_t>(nb::dlpack::dtype_code::Complex);
  const bool single = array.itemsize() == sizeof(float) * (complex ? 2 : 1);
  return with_scalar(scalar_type_of(complex, single), [&]<typename T>(T /*zero*/) {
    if (array.dtype() != nb::dtype<T>()) throw nb::type_error("the array's type is not one of the solver's");
    return MutableNumbers(std::span(static_cast<T*>(const_cast<void*>(array.data())), array.size()));
  });
}

/// The client refuses a range that is not inside one of its device buffers.
inline MutableNumbers numbers_of(const DeviceRange& range) {
  const auto& [address, count, type_name] = range;
  const auto type = choice<v1::ScalarType>("the type", type_name);
  return MutableNumbers::in_device_buffer(type,
                                          {std::bit_cast<std::byte*>(address), count * scalar_bytes(type)});
}

inline MutableNumbers numbers_of(const Operand& operand) {
  return operand ? std::visit([](const auto& array) { return numbers_of(array); }, *operand)
                 : MutableNumbers();
}

inline MatrixView view_of(const Matrix& matrix) {
  const auto& [layout, rows, columns, row_indices, column_indices, values] = matrix;
  const auto bytes = [](const HostArray& array) {
    return std::span(static_cast<const std::byte*>(array.data()), array.nbytes());
  };
  return {.layout = choice<v1::Layout>("the layout", layout),
          .index_type = row_indices.itemsize() == 4 ? v1::INDEX_TYPE_INT32 : v1::INDEX_TYPE_INT64,
          .rows = rows,
          .columns = columns,
          .row_indices = bytes(row_indices),
          .column_indices = bytes(column_indices),
          .values = numbers_of(values)};
}

inline v1::Options options_of(const OptionTexts& texts) {
  v1::Options options;
  for (const auto& [name, text] : texts) set_option(options, name, text);
  return options;
}

inline Control control_of(std::optional<double> timeout_seconds) {
  using Clock = std::chrono::steady_clock;
  constexpr double kForever = 1e9;  // The clock overflows not far beyond.
  if (!timeout_seconds || *timeout_seconds > kForever) return {};
  if (!(*timeout_seconds >= 0))
    throw Error(ErrorCode::invalid_input, fmt::format("timeout must be 0 or more, not {}", *timeout_seconds));
  const std::chrono::duration<double> timeout(*timeout_seconds);
  return {.deadline = Clock::now() + std::chrono::duration_cast<Clock::duration>(timeout)};
}

}  // namespace warmsolve::python
