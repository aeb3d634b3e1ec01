#pragma once

#include <array>
#include <cmath>
#include <limits>

#include "solvers/device/complex.hpp"

namespace warmsolve::solvers::WS_DEVICE {

struct Add {
  static constexpr double kNeutral = 0;
  template <class T>
  WS_SHARED static T combine(T a, T b) {
    return a + b;
  }
};

struct Largest {
  static constexpr double kNeutral = -std::numeric_limits<double>::infinity();
  template <class T>
  WS_SHARED static T combine(T a, T b) {
    return a < b ? b : a;
  }
};

struct Smallest {
  static constexpr double kNeutral = std::numeric_limits<double>::infinity();
  template <class T>
  WS_SHARED static T combine(T a, T b) {
    return b < a ? b : a;
  }
};

/// What a reduction accumulates: N numbers under one operation. Counts are exact up to 2^53.
template <int N, class Op, class Value = double>
struct Totals {
  std::array<Value, N> values;

  WS_SHARED static Totals neutral() {
    Totals totals;
    for (int k = 0; k < N; ++k) totals.values[k] = Op::kNeutral;
    return totals;
  }
  WS_SHARED void include(const Totals& other) {
    for (int k = 0; k < N; ++k) values[k] = Op::combine(values[k], other.values[k]);
  }
  WS_SHARED Value operator[](int k) const { return values[k]; }
};

/// Stands for the totals and the finish of a kernel that reduces nothing.
struct NoTotals {};

template <int N>
using Sums = Totals<N, Add>;
template <int N>
using Maxima = Totals<N, Largest>;

/// A 2-norm in one pass with neither overflow nor underflow: small, ordinary and huge values are squared
/// at three different scales (Blue's method).
using Squares = Sums<3>;

WS_SHARED inline Squares square(double value) {
  const double size = std::abs(value);
  if (size < 0x1p-450) return {(size * 0x1p600) * (size * 0x1p600), 0, 0};
  if (size > 0x1p450) return {0, 0, (size * 0x1p-600) * (size * 0x1p-600)};
  return {0, size * size, 0};
}

template <class T>
WS_SHARED Squares square(Complex<T> value) {
  Squares squares = square(value.re);
  squares.include(square(value.im));
  return squares;
}

/// Not finite if any value was not.
inline double root(const Squares& squares) {
  return std::hypot(std::hypot(std::sqrt(squares[0]) * 0x1p-600, std::sqrt(squares[1])),
                    std::sqrt(squares[2]) * 0x1p600);
}

}  // namespace warmsolve::solvers::WS_DEVICE
