#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "warmsolve/v1/warmsolve.pb.h"

// Rules of the protocol that both ends apply.
namespace warmsolve {

/// The size in which arrays are streamed: large enough to amortise a message, small enough to stay in cache.
inline constexpr std::size_t kChunkBytes = std::size_t{256} << 10;

/// The daemon solves this many columns together, so parts of a solve are best a multiple of it.
inline constexpr std::int64_t kBlockColumns = 8;

inline std::span<const std::byte> bytes_of(const std::string& field) {
  return std::as_bytes(std::span(field));
}

constexpr bool is_complex(v1::ScalarType type) {
  return type == v1::SCALAR_TYPE_COMPLEX128 || type == v1::SCALAR_TYPE_COMPLEX64;
}

constexpr bool is_single(v1::ScalarType type) {
  return type == v1::SCALAR_TYPE_FLOAT32 || type == v1::SCALAR_TYPE_COMPLEX64;
}

constexpr bool is_dense(v1::Layout layout) {
  return layout == v1::LAYOUT_DENSE || layout == v1::LAYOUT_DENSE_BY_ROWS;
}

/// The size of a number's real part.
constexpr std::size_t real_bytes(v1::ScalarType type) {
  return is_single(type) ? sizeof(float) : sizeof(double);
}

constexpr std::size_t scalar_bytes(v1::ScalarType type) {
  return real_bytes(type) * (is_complex(type) ? 2 : 1);
}

/// The numbers in each vector that a request takes, and in each that it gives.
struct Lengths {
  std::int64_t input = 0;
  std::int64_t output = 0;
};

/// `options` include the session's defaults. Throws an Error for a solve with a matrix that is not square.
Lengths vector_lengths(const v1::Shape& shape, const v1::Options& options, bool multiply);

/// The arrays of an upload, in the order of their fields.
inline constexpr std::size_t kUploadArrays = 9;
using UploadArrays = std::array<std::span<const std::byte>, kUploadArrays>;

/// The field of an UploadRequest or an UpdateRequest that holds its k-th array. The header comes first.
inline const google::protobuf::FieldDescriptor& array_field(const google::protobuf::Descriptor& request,
                                                            std::size_t k) {
  return *request.field(static_cast<int>(k) + 1);
}

/// Moves the first chunk of `rest` into a message's field.
void take_chunk(std::span<const std::byte>& rest, std::string& field);

/// Throws an Error unless this can be a session's name.
void check_session_name(std::string_view name);

/// Sets the report's leading figures to its worst column's.
void summarise_columns(v1::SolveReport& report);

/// Adds copies that were made outside the solver, and their wall-clock time, to a report.
void add_to_device(v1::SolveReport& report, const v1::Copies& copies, double ms);
void add_from_device(v1::SolveReport& report, const v1::Copies& copies, double ms);
void add(v1::Copies& sum, const v1::Copies& part);

/// Adds the report of a solve's next part to that of the parts before it, which may be empty.
void append_part(v1::SolveReport& whole, v1::SolveReport&& part);

/// The residual's norm at the start and after each iteration; empty without the option `history`.
std::vector<double> residual_history(const v1::ColumnReport& column);

}  // namespace warmsolve
