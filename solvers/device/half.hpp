#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "solvers/device/target.hpp"

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

namespace warmsolve::solvers::WS_DEVICE {

/// IEEE binary16, for storage only. It holds finite values up to 65,504.
class Half {
 public:
  static constexpr double kLargest = 65504;

  Half() = default;

#ifdef __CUDACC__
  WS_KERNEL explicit Half(double value)
      : bits_(__half_as_ushort(__float2half_rn(static_cast<float>(value)))) {}
  WS_KERNEL operator float() const {
    return __half2float(__ushort_as_half(bits_));
  }
#else
  explicit Half(double value) {
    const float size = std::abs(static_cast<float>(value));
    const auto bits = std::bit_cast<std::uint32_t>(size);
    // Below the least normal value, adding 0.5 leaves the rounded multiple of 2^-24 in the low bits.
    const std::uint32_t subnormal = std::bit_cast<std::uint32_t>(size + 0.5F) & 0x7ffU;
    const std::uint32_t normal = (bits - kBiasGap + 0xfffU + ((bits >> 13) & 1U)) >> 13;
    bits_ = (size < kLeastNormal ? subnormal : normal) | (value < 0 ? 0x8000U : 0U);
  }
  /// Free of branches, so that loops over it vectorise.
  operator float() const {
    const auto normal = std::bit_cast<float>(((bits_ & 0x7fffU) << 13) + kBiasGap);
    const float subnormal = 2 * normal - kLeastNormal;
    const float size = subnormal < normal ? subnormal : normal;
    return std::bit_cast<float>(std::bit_cast<std::uint32_t>(size) | ((bits_ & 0x8000U) << 16));
  }

 private:
  static constexpr std::uint32_t kBiasGap = (127U - 15U) << 23;
  static constexpr float kLeastNormal = 0x1p-14F;
#endif

 private:
  std::uint16_t bits_;
};

#ifndef __CUDACC__
/// Converts a multiple of 8 values, with the processor's own instruction where it has one.
void widen(const Half* from, int count, float* to);
#endif

}  // namespace warmsolve::solvers::WS_DEVICE
