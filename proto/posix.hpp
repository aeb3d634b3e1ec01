#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <utility>

#include "proto/error.hpp"

namespace warmsolve {

/// Throws "`action`: the text of errno".
[[noreturn]] void throw_errno(ErrorCode code, std::string_view action);

/// Owns a file descriptor, or none.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

/// Writable pages.
class Mapping {
 public:
  /// Shared, and faulted in at once, so that no solve pays for that.
  Mapping(const Descriptor& file, std::size_t size);
  /// Private, and faulted in when first used.
  explicit Mapping(std::size_t size);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::span<std::byte> bytes_;
};

}  // namespace warmsolve
