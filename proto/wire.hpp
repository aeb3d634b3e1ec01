#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "warmsolve/v1/warmsolve.pb.h"

// Rules of the protocol that both ends apply.
namespace warmsolve {

/// The size in which arrays are streamed: large enough to amortise a message, small enough to stay in cache.
inline constexpr std::size_t kChunkBytes = std::size_t{256} << 10;

inline std::span<const std::byte> bytes_of(const std::string& field) {
  return std::as_bytes(std::span(field));
}

constexpr bool is_complex(v1::ScalarType type) {
  return type == v1::SCALAR_TYPE_COMPLEX128 || type == v1::SCALAR_TYPE_COMPLEX64;
}

constexpr bool is_single(v1::ScalarType type) {
  return type == v1::SCALAR_TYPE_FLOAT32 || type == v1::SCALAR_TYPE_COMPLEX64;
}

/// Moves the first chunk of `rest` into a message's field.
void take_chunk(std::span<const std::byte>& rest, std::string& field);

/// Throws an Error unless this can be a session's name.
void check_session_name(std::string_view name);

/// Sets the report's leading figures to its worst column's.
void summarise_columns(v1::SolveReport& report);

/// Adds the report of a solve's next part to that of the parts before it, which may be empty.
void append_part(v1::SolveReport& whole, v1::SolveReport&& part);

/// The residual's norm at the start and after each iteration; empty without the option `history`.
std::vector<double> residual_history(const v1::ColumnReport& column);

}  // namespace warmsolve
