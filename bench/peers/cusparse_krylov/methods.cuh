#pragma once

#include <thrust/fill.h>

#include <array>
#include <cmath>

#include "bench/peers/cusparse_krylov/preconditioner.cuh"

namespace baseline {

/// BiCGStab and GMRES are preconditioned on the right, so each method tests the norm of b - Ax.
class Method {
 public:
  Method(const HostCsr& a, cusparseSpMVAlg_t algorithm, Preconditioner& preconditioner, Vector& b)
      : n_(a.rows()), multiply_(a, algorithm), precondition_(preconditioner), b_(b) {}
  virtual ~Method() = default;

  /// Solves from a zero guess, and returns the number of iterations that ran. The GPU is idle on return.
  int solve(double rtol, int max_iterations) {
    thrust::fill(x_.begin(), x_.end(), 0.0);
    r_ = b_;
    const double goal = rtol * rtol * blas_.squared_norm(raw(r_));
    start();
    int iterations = 0;
    do {
      iterations += advance(goal, max_iterations - iterations);
    } while (blas_.squared_norm(raw(r_)) > goal && iterations < max_iterations);
    check(cudaGetLastError());
    return iterations;
  }

  [[nodiscard]] const Vector& solution() const { return x_; }

 protected:
  virtual void start() {}
  /// Takes at most `limit` iterations, brings x and r up to date, and returns how many it took.
  virtual int advance(double goal, int limit) = 0;

  int n_;
  int blocks_ = blocks_for(n_);
  Product multiply_;
  Preconditioner& precondition_;
  Vector& b_;
  Blas blas_{n_};
  Vector x_ = Vector(n_), r_ = Vector(n_), z_ = Vector(n_);
};

struct Scalars {
  double rho, previous_rho, denominator, alpha, minus_alpha, ts, tt;
};

/// The host looks at the residual only now and then.
class ShortRecurrence : public Method {
 public:
  using Method::Method;

 protected:
  virtual void iterate() = 0;

  int advance(double, int limit) final {
    constexpr int kIterationsPerCheck = 10;
    const int count = limit < kIterationsPerCheck ? limit : kIterationsPerCheck;
    for (int i = 0; i < count; ++i) iterate();
    return count;
  }

  Vector p_ = Vector(n_), q_ = Vector(n_);
  thrust::device_vector<Scalars> storage_ = thrust::device_vector<Scalars>(1);
  Scalars* s_ = raw(storage_);
};

// The steps that cuBLAS lacks, or would take several passes over.

static __global__ void find_step(Scalars* s) {
  s->alpha = s->rho / s->denominator;
  s->minus_alpha = -s->alpha;
  s->previous_rho = s->rho;
}

static __global__ void turn_cg(int n, const Scalars* s, const double* z, double* p) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) p[i] = z[i] + s->rho / s->previous_rho * p[i];
}

static __global__ void step_bicgstab(int n, const Scalars* s, const double* p_hat, const double* s_hat,
                                     const double* t, double* x, double* r) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const double omega = s->ts / s->tt;
  x[i] += s->alpha * p_hat[i] + omega * s_hat[i];
  r[i] -= omega * t[i];
}

static __global__ void turn_bicgstab(int n, const Scalars* s, const double* r, const double* q, double* p) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const double omega = s->ts / s->tt;
  if (i < n) p[i] = r[i] + s->rho / s->previous_rho * s->alpha / omega * (p[i] - omega * q[i]);
}

static __global__ void normalise(int n, const double* squares, const double* w, double* v) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) v[i] = w[i] / sqrt(*squares);
}

static __global__ void add(int n, const double* u, double factor, const double* v, double* sum) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) sum[i] = u[i] + factor * v[i];
}

class Cg final : public ShortRecurrence {
 public:
  using ShortRecurrence::ShortRecurrence;

 private:
  double* preconditioned_residual() {
    double* z = precondition_(raw(r_), raw(z_));
    blas_.dot(raw(r_), z, &s_->rho);
    return z;
  }

  void start() override { p_ = preconditioned_residual() == raw(z_) ? z_ : r_; }

  void iterate() override {
    multiply_(raw(p_), raw(q_));
    blas_.dot(raw(p_), raw(q_), &s_->denominator);
    find_step<<<1, 1>>>(s_);
    blas_.axpy(&s_->alpha, raw(p_), raw(x_));
    blas_.axpy(&s_->minus_alpha, raw(q_), raw(r_));
    const double* z = preconditioned_residual();
    turn_cg<<<blocks_, kThreads>>>(n_, s_, z, raw(p_));
  }
};

/// b is the shadow residual.
class Bicgstab final : public ShortRecurrence {
 public:
  using ShortRecurrence::ShortRecurrence;

 private:
  void start() override {
    p_ = r_;
    blas_.dot(raw(b_), raw(r_), &s_->rho);
  }

  void iterate() override {
    double* p_hat = precondition_(raw(p_), raw(y_));
    multiply_(p_hat, raw(q_));
    blas_.dot(raw(b_), raw(q_), &s_->denominator);
    find_step<<<1, 1>>>(s_);
    blas_.axpy(&s_->minus_alpha, raw(q_), raw(r_));
    double* s_hat = precondition_(raw(r_), raw(z_));
    multiply_(s_hat, raw(t_));
    blas_.dot(raw(t_), raw(r_), &s_->ts);
    blas_.dot(raw(t_), raw(t_), &s_->tt);
    step_bicgstab<<<blocks_, kThreads>>>(n_, s_, p_hat, s_hat, raw(t_), raw(x_), raw(r_));
    blas_.dot(raw(b_), raw(r_), &s_->rho);
    turn_bicgstab<<<blocks_, kThreads>>>(n_, s_, raw(r_), raw(q_), raw(p_));
  }

  Vector y_ = Vector(n_), t_ = Vector(n_);
};

/// One pass of classical Gram-Schmidt by gemv. The host keeps the Hessenberg matrix, and waits once an
/// iteration.
class Gmres final : public Method {
 public:
  using Method::Method;

 private:
  static constexpr int kRestart = 30;
  using Column = std::array<double, kRestart + 1>;

  double* basis(int j) { return raw(basis_) + static_cast<std::size_t>(j) * stride_; }

  /// Makes w the j-th vector of the basis, and returns its coefficients in vectors 0 to j.
  Column append(int j, double* w) {
    double* h = raw(coefficients_);
    if (j > 0) {
      blas_.gemv(CUBLAS_OP_T, basis(0), stride_, j, 1, w, 0, h);
      blas_.gemv(CUBLAS_OP_N, basis(0), stride_, j, -1, h, 1, w);
    }
    blas_.dot(w, w, h + j);
    normalise<<<blocks_, kThreads>>>(n_, h + j, w, basis(j));
    Column column{};
    fetch(column.data(), h, j + 1);
    column[j] = std::sqrt(column[j]);
    return column;
  }

  int advance(double goal, int limit) override {
    std::array<Column, kRestart> triangle{};
    Column cosines{}, sines{};
    const auto rotate = [&](int i, Column& column) {
      const double upper = cosines[i] * column[i] + sines[i] * column[i + 1];
      column[i + 1] = cosines[i] * column[i + 1] - sines[i] * column[i];
      column[i] = upper;
    };
    Column y = append(0, raw(r_));
    int j = 0;
    for (; j < kRestart && j < limit && y[j] * y[j] > goal; ++j) {
      multiply_(precondition_(basis(j), raw(z_)), raw(w_));
      Column& column = triangle[j] = append(j + 1, raw(w_));
      for (int i = 0; i < j; ++i) rotate(i, column);
      const double length = std::hypot(column[j], column[j + 1]);
      cosines[j] = column[j] / length;
      sines[j] = column[j + 1] / length;
      rotate(j, column);
      rotate(j, y);
    }
    // Rounding can put r on both sides of the goal. Counting that as an iteration keeps the solve finite.
    if (j == 0) return 1;
    for (int k = j - 1; k >= 0; --k) {
      y[k] /= triangle[k][k];
      for (int i = 0; i < k; ++i) y[i] -= triangle[k][i] * y[k];
    }
    thrust::copy(y.begin(), y.end(), coefficients_.begin());
    blas_.gemv(CUBLAS_OP_N, basis(0), stride_, j, 1, raw(coefficients_), 0, raw(w_));
    const double* correction = precondition_(raw(w_), raw(z_));
    add<<<blocks_, kThreads>>>(n_, raw(x_), 1.0, correction, raw(x_));
    multiply_(raw(x_), raw(w_));
    add<<<blocks_, kThreads>>>(n_, raw(b_), -1.0, raw(w_), raw(r_));
    return j;
  }

  int stride_ = blocks_ * kThreads;  ///< Keeps each vector of the basis aligned.
  Vector basis_ = Vector(static_cast<std::size_t>(stride_) * (kRestart + 1));
  Vector w_ = Vector(n_);
  Vector coefficients_ = Vector(kRestart + 1);
};

}  // namespace baseline
