#pragma once

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>

#include "client/c/warmsolve.h"
#include "client/client.hpp"

struct warmsolve_client {
  warmsolve::Client client;
};

struct warmsolve_session {
  warmsolve::Session session;
};

struct warmsolve_options {
  warmsolve::SolveSettings settings;
};

// What every call of the C interface does with its arguments and its exceptions.
namespace warmsolve::c {

/// Keeps the message of the exception that is being handled for warmsolve_last_error(), and returns its code.
int record_error();

template <typename Action>
int guarded(Action action) {
  try {
    action();
    return WARMSOLVE_OK;
  } catch (...) {
    return record_error();
  }
}

/// Throws ErrorCode::invalid_input with "`name` `fault`".
[[noreturn]] void refuse(std::string_view name, std::string_view fault);

template <typename T>
T* required(T* pointer, std::string_view name) {
  if (pointer == nullptr) refuse(name, "is NULL");
  return pointer;
}

/// Where a call puts a new handle. It holds NULL if the call fails.
template <typename T>
T*& cleared(T** result, std::string_view name) {
  return *required(result, name) = nullptr;
}

/// One of the interface's constants from 0 to `last`, which have the protocol's numbers.
template <typename Enum>
Enum chosen(std::int64_t number, int last, std::string_view name) {
  if (number < 0 || number > last) refuse(name, "is " + std::to_string(number) + ", which means nothing");
  return static_cast<Enum>(number);
}

/// The bytes of `vectors` times `length` items. Refuses counts that no array can have.
std::span<const std::byte> bytes_at(const void* data, std::int64_t vectors, std::int64_t length,
                                    std::size_t item_bytes, std::string_view name);

Numbers numbers_at(const void* data, int scalar_type, std::int64_t vectors, std::int64_t length,
                   std::string_view name);
MutableNumbers mutable_numbers_at(void* data, int scalar_type, std::int64_t length, std::string_view name);

/// `first_size` is the size that the struct had in the first release.
void check_struct_size(std::size_t size, std::size_t first_size, std::string_view name);

/// A caller's struct of any release, as this one's.
template <typename Struct>
Struct read_struct(const Struct* given, std::size_t first_size, std::string_view name) {
  const std::size_t size = required(given, name)->struct_size;
  check_struct_size(size, first_size, name);
  const std::size_t known = std::min(size, sizeof(Struct));
  const auto* bytes = reinterpret_cast<const char*>(given);
  if (std::any_of(bytes + known, bytes + size, [](char byte) { return byte != 0; }))
    refuse(name, "sets fields of a later release than this library's");
  Struct own{};
  std::memcpy(&own, given, known);
  return own;
}

/// Fills a caller's struct of any release, whose size has been checked. Later releases' fields become zero.
template <typename Struct>
void write_struct(Struct own, Struct* given) {
  own.struct_size = given->struct_size;
  std::memset(given, 0, own.struct_size);
  std::memcpy(given, &own, std::min(own.struct_size, sizeof(Struct)));
}

}  // namespace warmsolve::c
