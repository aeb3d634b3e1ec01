#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "client/numbers.hpp"

namespace warmsolve {

/// What a Vector can hold: numbers, or a matrix's indices.
template <typename T>
concept Element = Scalar<T> || std::same_as<T, std::int32_t> || std::same_as<T, std::int64_t>;

/// An array from Client::allocate(). A contiguous range, so it converts to std::span. It may outlive its
/// client.
template <Element T = double>
class Vector {
 public:
  Vector() = default;
  Vector(Vector&& other) noexcept : data_(std::move(other.data_)), size_(std::exchange(other.size_, 0)) {}
  Vector& operator=(Vector&& other) noexcept {
    data_ = std::move(other.data_);
    size_ = std::exchange(other.size_, 0);
    return *this;
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] T* data() { return data_.get(); }
  [[nodiscard]] const T* data() const { return data_.get(); }
  [[nodiscard]] T* begin() { return data(); }
  [[nodiscard]] const T* begin() const { return data(); }
  [[nodiscard]] T* end() { return data() + size_; }
  [[nodiscard]] const T* end() const { return data() + size_; }
  T& operator[](std::size_t i) { return data()[i]; }
  const T& operator[](std::size_t i) const { return data()[i]; }

 private:
  friend class Client;
  Vector(const std::shared_ptr<std::byte>& memory, std::size_t size)
      : data_(std::reinterpret_pointer_cast<T>(memory)), size_(size) {}

  std::shared_ptr<T> data_;
  std::size_t size_ = 0;
};

}  // namespace warmsolve
