#include "solvers/direct/factorization.hpp"

#include <cstdlib>

#include "solvers/matrix/algebra.hpp"
#include "solvers/text.hpp"

namespace warmsolve::solvers::WS_FIELD {
namespace {

/// Without the fixed rows' columns and the stored zeros, a symmetric matrix has a symmetric pattern too.
Csr matrix_to_factor(Queue& queue, const Operator& matrix) {
  const CsrView a = matrix.csr.view();
  const std::uint8_t* fixed = matrix.analysis.fixed.data();
  const auto kept = [=] WS_KERNEL(Index i, Index e) {
    return a.values[e] != 0 && (!fixed[a.indices[e]] || a.indices[e] == i);
  };
  Offsets offsets = offsets_of(
      queue, a.rows,
      [=] WS_KERNEL(Index i) {
        Index count = 0;
        for (Index e = a.begin(i); e < a.end(i); ++e) count += kept(i, e) ? 1 : 0;
        return count;
      },
      static_cast<Count>(matrix.csr.mean_length()) + 1);
  Csr result{a.rows,
             a.rows,
             1,
             1,
             std::move(offsets.starts),
             Buffer<Index>(queue, offsets.total),
             Buffer<Scalar>(queue, offsets.total)};
  for_each(queue, a.rows,
           [=, starts = result.offsets.data(), indices = result.indices.data(), values = result.values.data(),
            factor = matrix.analysis.sign() * matrix.analysis.unit] WS_KERNEL(Index i) {
             Index place = starts[i];
             for (Index e = a.begin(i); e < a.end(i); ++e) {
               if (!kept(i, e)) continue;
               indices[place] = a.indices[e];
               values[place++] = fixed[i] ? 1 : factor * a.values[e];
             }
           });
  return result;
}

/// [δI A; Aᴴ -δI], which is regular whatever A is. It takes (y, x) to (r, 0) where x minimises
/// ‖r - Ax‖² + δ²‖x‖², so refinement tends to a least-squares solution in the singular values above δ.
Csr augment(Queue& queue, const Csr& matrix) {
  constexpr double kDelta = 1e-9;
  const Index n = matrix.rows;
  const Count entries = 2 * (Count{matrix.entries()} + n);
  if (entries > kMaxEntries) throw Error(Fault::too_large, "the matrix has too many entries");
  const Csr mirrored = adjoint(queue, matrix);
  Csr result{2 * n,
             2 * n,
             1,
             1,
             Buffer<Index>(queue, 2 * n + 1),
             Buffer<Index>(queue, entries),
             Buffer<Scalar>(queue, entries)};
  for_each(queue, n,
           [=, a = matrix.view(), b = mirrored.view(), half = static_cast<Index>(entries / 2),
            offsets = result.offsets.data(), indices = result.indices.data(),
            values = result.values.data()] WS_KERNEL(Index i) {
             Index place = offsets[i] = a.begin(i) + i;
             const auto put = [&](Index column, Scalar value) {
               indices[place] = column;
               values[place++] = value;
             };
             put(i, kDelta);
             for (Index e = a.begin(i); e < a.end(i); ++e) put(n + a.indices[e], a.values[e]);
             place = offsets[n + i] = half + b.begin(i) + i;
             for (Index e = b.begin(i); e < b.end(i); ++e) put(b.indices[e], b.values[e]);
             put(n + i, -kDelta);
             if (i + 1 == n) offsets[2 * n] = place;
           });
  return result;
}

direct::Kind kind_of(const Analysis& analysis, Factoring factoring) {
  if (factoring == Factoring::mumps_least_squares) return direct::Kind::hermitian;
  if (factoring == Factoring::cudss_general || factoring == Factoring::mumps_general)
    return direct::Kind::general;
  if (analysis.info.hermitian && !analysis.is_indefinite()) return direct::Kind::definite;
  if (analysis.info.symmetric) return direct::Kind::symmetric;
  return analysis.info.hermitian ? direct::Kind::hermitian : direct::Kind::general;
}

}  // namespace

template <class T>
direct::Array<T> Factorization::stage(const Buffer<T>& buffer) {
  auto copy = direct::allocate<T>(memory_, buffer.size());
  queue_.copy(copy.get(), buffer.data(), buffer.bytes());
  queue_.wait();
  return copy;
}

Factorization::Factorization(Queue& queue, const Operator& matrix, Factoring factoring, Budget* host_budget)
    : queue_(queue),
      rows_(matrix.rows()),
      by_cudss_(by_cudss(factoring)),
      staged_(kOnGpu && !by_cudss_),
      budget_(staged_ ? host_budget : &queue.budget()),
      memory_(make_memory()),
      csr_(matrix_to_factor(queue, matrix)),
      augmented_(factoring == Factoring::mumps_least_squares) {
  if (augmented_) csr_ = augment(queue, csr_);
  direct::Matrix view{csr_.rows,
                      csr_.entries(),
                      csr_.offsets.data(),
                      csr_.indices.data(),
                      csr_.values.data(),
                      kComplex,
                      kind_of(matrix.analysis, factoring)};
  if (by_cudss_) {
    factors_ = direct::analyse_with_cudss(view, queue.stream(), memory_);
    return;
  }
  if (staged_ || augmented_) make_host_vectors(1);
  direct::Array<Index> offsets;
  direct::Array<Index> indices;
  if (staged_) {
    view.offsets = (offsets = stage(csr_.offsets)).get();
    view.columns = (indices = stage(csr_.indices)).get();
    view.values = (host_values_ = stage(csr_.values)).get();
  }
  factors_ = direct::analyse_on_host(view, memory_);
}

direct::Memory Factorization::make_memory() {
  const auto allocate = [this](Count bytes) {
    void* data = nullptr;
    if (!staged_) {
      data = queue_.allocate(bytes);
    } else {
      if (budget_ != nullptr) budget_->take(bytes);
      data = std::malloc(bytes);
      if (data == nullptr && budget_ != nullptr) budget_->give_back(bytes);
      if (data == nullptr) throw Error(Fault::too_large, "out of host memory in the factorisation");
    }
    held_bytes_ += bytes;
    return data;
  };
  const auto release = [this](void* data, Count bytes) {
    held_bytes_ -= bytes;
    if (!staged_) return queue_.release(data, bytes);
    std::free(data);
    if (budget_ != nullptr) budget_->give_back(bytes);
  };
  return {allocate, release};
}

void Factorization::factor(const std::function<bool()>& make_room) {
  const Count needed = cost().bytes - held_bytes_;
  while (budget_ != nullptr && needed > budget_->free()) {
    const Count own = staged_ ? held_bytes_ : queue_.bytes();
    if (needed <= budget_->limit() - own && make_room && make_room()) continue;
    throw Error(Fault::too_large, text("factors of ", cost().entries,
                                       " entries would not fit: ", budget_->exhausted(needed).what()));
  }
  const direct::Pivots pivots = factors_->factor(staged_ ? host_values_.get() : csr_.values.data());
  if (by_cudss_) return;
  null_pivots_ = pivots;
  csr_ = {};
  host_values_.reset();
}

void Factorization::make_host_vectors(int columns) {
  const Count size = Count{rows_} * (augmented_ ? 2 : 1) * columns;
  auto b = direct::allocate<Scalar>(memory_, size);
  std::fill_n(b.get(), size, Scalar(0));
  host_x_ = direct::allocate<Scalar>(memory_, size);
  host_b_ = std::move(b);
  host_columns_ = columns;
}

void Factorization::solve(const Scalar* b, Scalar* x, int columns) {
  if (!host_b_) return factors_->solve(b, x, columns);
  if (columns > host_columns_) make_host_vectors(columns);
  const Count n = rows_;
  const Count added = augmented_ ? n : 0;
  for (int k = 0; k < columns; ++k) queue_.copy(&host_b_[k * (n + added)], b + k * n, n * sizeof(Scalar));
  queue_.wait();
  factors_->solve(host_b_.get(), host_x_.get(), columns);
  for (int k = 0; k < columns; ++k)
    queue_.copy(x + k * n, &host_x_[k * (n + added) + added], n * sizeof(Scalar));
}

}  // namespace warmsolve::solvers::WS_FIELD
