#include "solvers/direct/factorization.hpp"

#include <cstdlib>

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

direct::Kind kind_of(const Analysis& analysis, Factoring factoring) {
  if (factoring == Factoring::cudss_general || factoring == Factoring::mumps_general)
    return direct::Kind::general;
  if (analysis.info.hermitian && !analysis.is_indefinite()) return direct::Kind::definite;
  if (analysis.info.symmetric) return direct::Kind::symmetric;
  return analysis.info.hermitian ? direct::Kind::hermitian : direct::Kind::general;
}

}  // namespace

Factorization::Factorization(Queue& queue, const Operator& matrix, Factoring factoring, Budget* host_budget)
    : queue_(queue),
      by_cudss_(by_cudss(factoring)),
      staged_(kOnGpu && !by_cudss_),
      budget_(staged_ ? host_budget : &queue.budget()),
      csr_(matrix_to_factor(queue, matrix)) {
  direct::Matrix view{csr_.rows,
                      csr_.entries(),
                      csr_.offsets.data(),
                      csr_.indices.data(),
                      csr_.values.data(),
                      kComplex,
                      kind_of(matrix.analysis, factoring)};
  if (by_cudss_) {
    factors_ = direct::analyse_with_cudss(view, queue.stream(), memory());
    return;
  }
  std::vector<Index> offsets;
  std::vector<Index> indices;
  if (staged_) {
    offsets = to_host(queue, view.offsets, view.rows + 1);
    indices = to_host(queue, view.columns, view.entries);
    host_values_ = to_host(queue, csr_.values.data(), view.entries);
    host_vectors_.resize(2 * static_cast<std::size_t>(view.rows));
    view.offsets = offsets.data();
    view.columns = indices.data();
    view.values = host_values_.data();
  }
  factors_ = direct::analyse_on_host(view, memory());
}

direct::Memory Factorization::memory() {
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
  const direct::Pivots pivots = factors_->factor(staged_ ? host_values_.data() : csr_.values.data());
  if (by_cudss_) return;
  null_pivots_ = pivots;
  csr_ = {};
  host_values_ = std::vector<Scalar>();
}

void Factorization::solve(const Scalar* b, Scalar* x) {
  if (!staged_) return factors_->solve(b, x);
  const std::size_t rows = host_vectors_.size() / 2;
  queue_.copy(host_vectors_.data(), b, rows * sizeof(Scalar));
  queue_.wait();
  factors_->solve(host_vectors_.data(), host_vectors_.data() + rows);
  queue_.copy(x, host_vectors_.data() + rows, rows * sizeof(Scalar));
}

}  // namespace warmsolve::solvers::WS_FIELD
