#pragma once

// Every source that includes this file is compiled once for each device, into that device's namespace: by
// the C++ compiler for the CPU, and by nvcc for CUDA. That is how an algorithm is written once.

#include <cstdint>

#ifdef __CUDACC__
#define WS_DEVICE cuda
#define WS_KERNEL __device__           ///< Marks a lambda or function that runs on the device.
#define WS_SHARED __host__ __device__  ///< Marks a function that runs on the host as well.
#else
#define WS_DEVICE cpu
#define WS_KERNEL
#define WS_SHARED
#endif

namespace warmsolve::solvers::WS_DEVICE {

using Index = std::int32_t;
using Count = std::int64_t;

#ifdef __CUDACC__
inline constexpr bool kOnGpu = true;
#else
inline constexpr bool kOnGpu = false;
#endif

template <class Integer>
WS_SHARED constexpr Integer divide_up(Integer value, Integer divisor) {
  return (value + divisor - 1) / divisor;
}

}  // namespace warmsolve::solvers::WS_DEVICE
