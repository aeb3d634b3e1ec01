#include "solvers/device/half.hpp"

#include <algorithm>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace warmsolve::solvers::cpu {

#ifdef __x86_64__
namespace {

__attribute__((target("avx2,f16c"))) void widen_in_hardware(const Half* from, int count, float* to) {
  for (int k = 0; k < count; k += 8) {
    _mm256_storeu_ps(to + k, _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from + k))));
  }
}

}  // namespace
#endif

void widen(const Half* from, int count, float* to) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return widen_in_hardware(from, count, to);
#endif
  std::copy_n(from, count, to);
}

}  // namespace warmsolve::solvers::cpu
