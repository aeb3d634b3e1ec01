#pragma once

// Complex numbers for kernels. Unlike the standard library's, they load in one instruction, multiply without
// tests for NaN, and mix precisions as real numbers do. The functions below take real numbers too.

#include <cmath>
#include <concepts>
#include <ostream>
#include <type_traits>

#include "solvers/device/target.hpp"

namespace warmsolve::solvers::WS_DEVICE {

template <class T>
concept RealNumber = std::is_arithmetic_v<T>;

template <class T>
struct alignas(2 * sizeof(T)) Complex {
  T re;
  T im;

  Complex() = default;
  WS_SHARED constexpr Complex(T real_part, T imaginary_part) : re(real_part), im(imaginary_part) {}
  template <RealNumber U>
  WS_SHARED constexpr Complex(U value) : re(static_cast<T>(value)), im(0) {}
  template <class U>
  WS_SHARED constexpr Complex(Complex<U> other)
      : re(static_cast<T>(other.re)), im(static_cast<T>(other.im)) {}

  WS_SHARED Complex operator-() const { return {-re, -im}; }
  WS_SHARED Complex& operator+=(auto other) { return *this = *this + other; }
  WS_SHARED Complex& operator-=(auto other) { return *this = *this - other; }
  WS_SHARED Complex& operator*=(auto other) { return *this = *this * other; }
  WS_SHARED Complex& operator/=(auto other) { return *this = *this / other; }

  friend std::ostream& operator<<(std::ostream& out, Complex z) {
    return out << z.re << (std::signbit(z.im) ? "-" : "+") << std::abs(z.im) << 'i';
  }
};

template <RealNumber T>
WS_SHARED T real(T x) {
  return x;
}
template <class T>
WS_SHARED T real(Complex<T> z) {
  return z.re;
}

template <RealNumber T>
WS_SHARED T imag(T /*x*/) {
  return 0;
}
template <class T>
WS_SHARED T imag(Complex<T> z) {
  return z.im;
}

template <RealNumber T>
WS_SHARED T conj(T x) {
  return x;
}
template <class T>
WS_SHARED Complex<T> conj(Complex<T> z) {
  return {z.re, -z.im};
}

template <RealNumber T>
WS_SHARED T magnitude(T x) {
  return std::abs(x);
}
template <class T>
WS_SHARED T magnitude(Complex<T> z) {
  return std::hypot(z.re, z.im);
}

template <class T>
WS_SHARED bool is_finite(T x) {
  return std::isfinite(real(x)) && std::isfinite(imag(x));
}

/// The real part of conj(a) b, in double precision.
template <class T, class U>
WS_SHARED double real_dot(T a, U b) {
  const double along = static_cast<double>(real(a)) * real(b);
  if constexpr (RealNumber<T> || RealNumber<U>) {
    return along;
  } else {
    return along + static_cast<double>(a.im) * b.im;
  }
}

/// |x|², in double precision.
template <class T>
WS_SHARED double squared(T x) {
  return real_dot(x, x);
}

/// At least one of the two is complex.
template <class A, class B>
concept ComplexPair = requires(A a, B b) {
  real(a) + real(b);
}
&&!(RealNumber<A> && RealNumber<B>);

template <class A, class B>
using Mixed = Complex<decltype(real(A{}) + real(B{}))>;

template <class A, class B>
requires ComplexPair<A, B> WS_SHARED Mixed<A, B>
operator+(A a, B b) {
  return {real(a) + real(b), imag(a) + imag(b)};
}

template <class A, class B>
requires ComplexPair<A, B> WS_SHARED Mixed<A, B>
operator-(A a, B b) {
  return {real(a) - real(b), imag(a) - imag(b)};
}

template <class A, class B>
requires ComplexPair<A, B> WS_SHARED bool operator==(A a, B b) {
  return real(a) == real(b) && imag(a) == imag(b);
}

template <class A, class B>
requires ComplexPair<A, B> WS_SHARED Mixed<A, B>
operator*(A a, B b) {
  if constexpr (RealNumber<A>) {
    return {a * b.re, a * b.im};
  } else if constexpr (RealNumber<B>) {
    return {a.re * b, a.im * b};
  } else {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
}

template <class A, class B>
requires ComplexPair<A, B> WS_SHARED Mixed<A, B>
operator/(A a, B b) {
  if constexpr (RealNumber<B>) {
    return {a.re / b, a.im / b};
  } else {
    const auto size = std::abs(b.re) + std::abs(b.im);  // |b|² itself could overflow.
    const B direction = b / size;
    return a / size * conj(direction) / (direction.re * direction.re + direction.im * direction.im);
  }
}

}  // namespace warmsolve::solvers::WS_DEVICE
