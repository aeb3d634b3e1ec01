#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "client/numbers.hpp"

namespace warmsolve {
namespace detail {

class Region;

/// A DeviceVector of any type. Counts are of numbers.
class DeviceBuffer {
 public:
  DeviceBuffer() = default;
  DeviceBuffer(std::shared_ptr<Region> region, v1::ScalarType type)
      : region_(std::move(region)), type_(type) {}

  [[nodiscard]] bool on_gpu() const;
  [[nodiscard]] std::optional<int> gpu() const;
  [[nodiscard]] MutableNumbers all() const;
  [[nodiscard]] MutableNumbers part(std::size_t first, std::size_t count) const;
  void copy_from(Numbers source, std::size_t first) const;
  void copy_to(MutableNumbers target, std::size_t first) const;

 private:
  std::shared_ptr<Region> region_;
  v1::ScalarType type_ = v1::SCALAR_TYPE_FLOAT64;
};

}  // namespace detail

/// Numbers from Client::allocate_on_device(), in memory of the daemon's device that this process maps too. It
/// converts to Numbers, which that client's calls use in place. It may outlive its client.
///
/// The two processes share no stream. Before a call, the caller's own work on the numbers must have finished,
/// as after cudaStreamSynchronize(). When the call returns its result, the daemon's work has.
template <Scalar T = double>
class DeviceVector {
 public:
  DeviceVector() = default;
  DeviceVector(DeviceVector&&) noexcept = default;
  DeviceVector& operator=(DeviceVector&&) noexcept = default;

  [[nodiscard]] std::size_t size() const { return buffer_.all().size(); }

  /// False for a daemon on the CPU, whose device memory is host memory.
  [[nodiscard]] bool on_gpu() const { return buffer_.on_gpu(); }
  /// The number that CUDA gives that GPU in this process.
  [[nodiscard]] std::optional<int> gpu() const { return buffer_.gpu(); }

  /// On a GPU, a device pointer for its primary context, which is the one that the CUDA runtime uses.
  [[nodiscard]] T* data() { return reinterpret_cast<T*>(buffer_.all().bytes().data()); }
  [[nodiscard]] const T* data() const { return reinterpret_cast<const T*>(buffer_.all().bytes().data()); }

  /// These four throw an Error for numbers past the end. A copy is complete when it returns.
  [[nodiscard]] MutableNumbers part(std::size_t first, std::size_t count) {
    return buffer_.part(first, count);
  }
  [[nodiscard]] Numbers part(std::size_t first, std::size_t count) const {
    return buffer_.part(first, count);
  }
  void copy_from(std::span<const T> source, std::size_t first = 0) { buffer_.copy_from(source, first); }
  void copy_to(std::span<T> target, std::size_t first = 0) const { buffer_.copy_to(target, first); }

  // NOLINTBEGIN(google-explicit-constructor): as other arrays convert.
  operator Numbers() const { return buffer_.all(); }
  operator MutableNumbers() & { return buffer_.all(); }
  // NOLINTEND(google-explicit-constructor)

 private:
  friend class Client;
  explicit DeviceVector(std::shared_ptr<detail::Region> region)
      : buffer_(std::move(region), scalar_type_of<T>()) {}

  detail::DeviceBuffer buffer_;
};

}  // namespace warmsolve
