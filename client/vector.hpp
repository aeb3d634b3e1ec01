#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <utility>

namespace warmsolve {

/// Numbers from Client::allocate(). A contiguous range, so it converts to std::span. It may outlive its
/// client.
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
  [[nodiscard]] double* data() { return data_.get(); }
  [[nodiscard]] const double* data() const { return data_.get(); }
  [[nodiscard]] double* begin() { return data(); }
  [[nodiscard]] const double* begin() const { return data(); }
  [[nodiscard]] double* end() { return data() + size_; }
  [[nodiscard]] const double* end() const { return data() + size_; }
  double& operator[](std::size_t i) { return data()[i]; }
  const double& operator[](std::size_t i) const { return data()[i]; }

 private:
  friend class Client;
  Vector(const std::shared_ptr<void>& owner, std::span<double> numbers)
      : data_(owner, numbers.data()), size_(numbers.size()) {}

  std::shared_ptr<double> data_;
  std::size_t size_ = 0;
};

}  // namespace warmsolve
