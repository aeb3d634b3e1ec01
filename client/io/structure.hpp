#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "client/io/arrays.hpp"

// What the binary formats share. In messages, `name` is the file's and `key` the array's.
namespace warmsolve::io {

/// Throws unless each index lies in [0, bound).
void check_indices(std::span<const Index> indices, std::int64_t bound, std::string_view name,
                   std::string_view key);

/// Throws unless the offsets, of which there is one at least, rise from 0 to `entries`.
void check_offsets(std::span<const Index> offsets, std::int64_t entries, std::string_view name,
                   std::string_view key);

/// Reorders a block whose numbers were stored row after row.
DenseBlock from_rows(DenseBlock block);

}  // namespace warmsolve::io
