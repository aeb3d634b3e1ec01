#include "tests/solvers/reference.hpp"

#include <algorithm>
#include <cmath>
#include <random>

namespace warmsolve::solvers::test {

Sparse sparse(const Triplets& a) {
  Sparse rows(a.n);
  for (std::size_t e = 0; e < a.values.size(); ++e) rows[a.rows[e]][a.columns[e]] += a.values[e];
  return rows;
}

Dense dense(const Sparse& a) {
  Dense rows(a.size(), Values(a.size()));
  for (std::size_t i = 0; i < a.size(); ++i) {
    for (const auto& [j, value] : a[i]) rows[i][j] = value;
  }
  return rows;
}

Values times(const Sparse& a, const Values& x) {
  Values y(a.size());
  for (std::size_t i = 0; i < a.size(); ++i) {
    for (const auto& [j, value] : a[i]) y[i] += value * x[j];
  }
  return y;
}

Values times(Complex factor, Values x) {
  for (Complex& value : x) value *= factor;
  return x;
}

Values minus(Values x, const Values& y) {
  for (std::size_t i = 0; i < x.size(); ++i) x[i] -= y.at(i);
  return x;
}

Complex dot(const Values& x, const Values& y) {
  Complex sum = 0;
  for (std::size_t i = 0; i < x.size(); ++i) sum += std::conj(x[i]) * y.at(i);
  return sum;
}

double length(const Values& x) {
  long double squares = 0;
  for (const Complex& value : x) squares += std::norm(std::complex<long double>(value));
  return static_cast<double>(std::sqrt(squares));
}

double size_of_terms(const Sparse& a, const Values& x) {
  const auto size = [](Complex z) { return std::abs(z.real()) + std::abs(z.imag()); };
  Vector sums(a.size());
  for (std::size_t i = 0; i < a.size(); ++i) {
    for (const auto& [j, value] : a[i]) sums[i] += size(value * x[j]);
  }
  return norm(sums);
}

Values solve_dense(Dense a, Values b) {
  const int n = static_cast<int>(b.size());
  for (int k = 0; k < n; ++k) {
    int pivot = k;
    for (int i = k; i < n; ++i) {
      if (std::abs(a[i][k]) > std::abs(a[pivot][k])) pivot = i;
    }
    std::swap(a[k], a[pivot]);
    std::swap(b[k], b[pivot]);
    for (int i = k + 1; i < n; ++i) {
      if (a[i][k] == 0.0) continue;
      const Complex factor = a[i][k] / a[k][k];
      for (int j = k; j < n; ++j) a[i][j] -= factor * a[k][j];
      b[i] -= factor * b[k];
    }
  }
  for (int i = n - 1; i >= 0; --i) {
    for (int j = i + 1; j < n; ++j) b[i] -= a[i][j] * b[j];
    b[i] /= a[i][i];
  }
  return b;
}

Sparse random_matrix(const Recipe& recipe) {
  const int n = recipe.n;
  const Family family = recipe.family;
  const bool hermitian = family != Family::general && family != Family::complex_symmetric;
  std::mt19937 engine(recipe.seed);
  const auto below = [&](int bound) { return static_cast<int>(engine() % bound); };
  const auto between = [&](double low, double high) { return low + (high - low) * engine() / 0x1p32; };
  const auto phase = [&](double most) { return std::polar(1.0, recipe.complex ? between(-most, most) : 0); };
  const auto entry = [&](double size) {
    const double sign = below(5) == 0 ? 1 : -1;
    const double magnitude = size * between(0.1, 1);
    return sign * magnitude * phase(1.5);
  };

  Sparse a(n);
  const auto link = [&](int i, int j, double size) {
    if (i == j) return;
    const Complex value = a[i][j] = entry(size);
    if (family != Family::general) {
      a[j][i] = hermitian ? std::conj(value) : value;
    } else if (below(2) == 0) {
      a[j][i] = entry(size);
    }
  };
  for (int i = 0; i < n; ++i) {
    link(i, (i + 1) % n, 1);
    const int links = below(20) == 0 ? below(40) : below(3);
    for (int k = 0; k < links; ++k) link(i, (i + below(150)) % n, 2.0 / (1 + links));
  }
  const int long_row = below(n);
  for (int j = 0; j < n; j += 1 + below(1 + n / 500)) link(long_row, j, 4.0 / std::min(n, 1000));

  for (int i = 0; i < n; ++i) {
    double diagonal = between(0.05, 0.3);
    for (const auto& [j, value] : a[i]) diagonal += std::abs(value);
    a[i][i] = diagonal * (hermitian ? 1 : phase(0.4));
    if (family == Family::indefinite && i % 3 == 1) a[i][i] *= -1;
    for (auto& [j, value] : a[i]) value *= family == Family::negative ? -recipe.scale : recipe.scale;
    if (recipe.dirichlet && i % 7 == 4) a[i] = {{i, 1}};
  }
  return a;
}

Values random_values(int n, bool complex, unsigned seed) {
  const Vector parts = noise(2 * n, seed);
  Values x(n);
  for (int i = 0; i < n; ++i) x[i] = {parts[i], complex ? parts[n + i] : 0};
  return x;
}

}  // namespace warmsolve::solvers::test
