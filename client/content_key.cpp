#include "client/content_key.hpp"

#include <xxhash.h>

#include <array>

namespace warmsolve::detail {
namespace {

template <typename Element>
XXH128_hash_t hash(std::span<const Element> array) {
  return XXH3_128bits(array.data(), array.size_bytes());
}

}  // namespace

std::string content_key(const SystemView& system) {
  const std::array<std::int64_t, 6> shape{system.layout, system.index_type, system.values.type(),
                                          system.rows,   system.columns,    system.axes};
  // Hashing the hashes keeps the arrays' boundaries in the key.
  const std::array parts{hash<std::int64_t>(shape),     hash(system.row_indices),
                         hash(system.column_indices),   hash(system.values.bytes()),
                         hash(system.coordinates),      hash(system.near_nullspace.bytes()),
                         hash(system.nullspace.bytes())};
  const XXH128_hash_t key = hash<XXH128_hash_t>(parts);
  return {reinterpret_cast<const char*>(&key), sizeof(key)};
}

}  // namespace warmsolve::detail
