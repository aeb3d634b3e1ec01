#pragma once

#include <memory>
#include <utility>

#include "solvers/device/buffer.hpp"

namespace warmsolve::solvers::WS_DEVICE {

/// A Buffer whose copies are one array, which lives as long as any of them. It holds what does not depend on
/// a matrix's values, and so is not written once it has been copied.
template <class T>
class SharedBuffer {
 public:
  SharedBuffer() = default;
  SharedBuffer(Buffer<T>&& buffer)  // NOLINT(google-explicit-constructor): it only takes ownership
      : buffer_(std::make_shared<const Buffer<T>>(std::move(buffer))) {}

  [[nodiscard]] T* data() const { return buffer_ ? buffer_->data() : nullptr; }
  [[nodiscard]] Count size() const { return buffer_ ? buffer_->size() : 0; }
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] Count bytes() const { return size() * static_cast<Count>(sizeof(T)); }

 private:
  std::shared_ptr<const Buffer<T>> buffer_;
};

}  // namespace warmsolve::solvers::WS_DEVICE
