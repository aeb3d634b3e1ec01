#include "solvers/dense/operator.hpp"

#include <iomanip>

#include "solvers/text.hpp"

namespace warmsolve::solvers::WS_TYPE {
namespace {

template <class From>
void convert(Queue& queue, const From* from, Work* to, Count n) {
  for_each(queue, n, [=] WS_KERNEL(Count i) { to[i] = static_cast<Work>(from[i]); });
}

class ResidentProduct final : public DenseProduct {
 public:
  ResidentProduct(Queue& queue, const DenseMatrix& matrix, bool transposed)
      : queue_(queue),
        matrix_(matrix),
        transposed_(transposed),
        x_(queue, matrix.storage().length()),
        product_(queue, x_.size()) {}

  const Scalar* times(const Scalar* x, Terms terms) const override { return queue_product(x, terms); }
  const Scalar* times(const Narrow* x, Terms terms) const override { return queue_product(x, terms); }

 private:
  template <class Given>
  const Scalar* queue_product(const Given* x, Terms terms) const {
    if constexpr (std::is_same_v<Given, Work>) {
      matrix_.multiply(transposed_, x, {.unrounded = product_.data()}, terms);
      return product_.data();
    } else {
      convert(queue_, x, x_.data(), x_.size());
      return queue_product<Work>(x_.data(), terms);
    }
  }

  Queue& queue_;
  const DenseMatrix& matrix_;
  bool transposed_;
  Buffer<Work> x_;
  Buffer<Scalar> product_;
};

Csr sketch(Queue& queue, Lines s, const DenseProduct& product) {
  const auto n = static_cast<Index>(s.count);
  const Index each = std::min(n, 2);
  const auto ones = filled<Work>(queue, n, 1);
  const Scalar* sizes = product.times(ones.data(), Terms::sizes);
  Csr csr = on_pattern(
      queue, {n, n, 1, 1, tabulate<Index>(queue, n + 1, [=] WS_KERNEL(Index i) { return each * i; }),
              Buffer<Index>(queue, Count{each} * n)});
  for_each(
      queue, csr.entries(), [=, columns = csr.indices.data(), values = csr.values.data()] WS_KERNEL(Index e) {
        const Index i = e / each;
        const Scalar diagonal = s[i][i];
        columns[e] = std::min(i, n - each) + e % each;
        values[e] = columns[e] == i ? diagonal
                                    : Scalar(std::min(magnitude(sizes[i] - magnitude(diagonal)), 0x1p1023));
      });
  return csr;
}

/// Numbers the entries of S block by block, so that an entry's mirror image is mostly in a cache.
struct MirrorOrder {
  static constexpr Count kSide = 32;
  Count blocks;  ///< Along a side.

  [[nodiscard]] WS_SHARED Count row(Count e) const {
    return e / (kSide * kSide) % blocks * kSide + e % kSide;
  }
  [[nodiscard]] WS_SHARED Count line(Count e) const {
    return e / (kSide * kSide) / blocks * kSide + e / kSide % kSide;
  }
};

/// For users: a pair of entries that differ by more than rounding, or do once one is conjugated. Empty if
/// none does.
std::string find_asymmetry(Queue& queue, Lines s, bool crosses, bool conjugated) {
  constexpr double kTolerance = kSingle ? 1e-6 : 1e-10;
  const MirrorOrder order{divide_up(s.count, MirrorOrder::kSide)};
  const auto differs = [=] WS_KERNEL(Count e) -> bool {
    const Count i = order.row(e);
    const Count j = order.line(e);
    if (i < j || i >= s.count) return false;
    const Scalar value = s[j][i];
    const Scalar mirror = conjugated ? conj(s[i][j]) : s[i][j];
    if (value == mirror) return false;
    const double diagonals = std::sqrt(magnitude(Scalar(s[i][i]))) * std::sqrt(magnitude(Scalar(s[j][j])));
    return magnitude(value - mirror) > kTolerance * std::max(magnitude(value), diagonals);
  };
  // Most matrices that are not symmetric show it in their first lines.
  const Count first_lines = order.blocks * MirrorOrder::kSide * MirrorOrder::kSide;
  std::optional<Count> found = find_first(queue, first_lines, differs);
  if (!found) found = find_first(queue, order.blocks * first_lines, differs);
  if (!found) return {};
  const Count i = order.line(*found);
  const Count j = order.row(*found);
  const auto entry = [&](Count row, Count column) {
    return text(std::setprecision(12), "A(", row, ", ", column, ") is ",
                read(queue, crosses ? s[row] + column : s[column] + row));
  };
  return text(entry(i, j), i == j ? "" : " but " + entry(j, i), ", counting from 0");
}

}  // namespace

std::shared_ptr<const Operator> make_dense_operator(Queue& queue, const DenseMatrix& matrix,
                                                    bool transposed) {
  const Lines s = matrix.storage().resident();
  MatrixInfo info = matrix.storage().info();
  auto product = std::make_shared<const ResidentProduct>(queue, matrix, transposed);
  Csr csr = sketch(queue, s, *product);
  const auto made = std::make_shared<Operator>(queue, std::move(csr), info.scalar_type, std::move(product));
  Analysis& analysis = made->analysis;
  analysis.asymmetry = find_asymmetry(queue, s, matrix.crosses(transposed), true);
  info.hermitian = analysis.asymmetry.empty();
  info.symmetric = kComplex ? find_asymmetry(queue, s, false, false).empty() : info.hermitian;
  info.diagonal_sign = analysis.info.diagonal_sign;
  info.zero_diagonals = analysis.info.zero_diagonals;
  info.fixed_rows = analysis.info.fixed_rows;
  analysis.info = info;
  return made;
}

}  // namespace warmsolve::solvers::WS_TYPE
