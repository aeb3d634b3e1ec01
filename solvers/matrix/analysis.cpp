#include "solvers/matrix/analysis.hpp"

#include <cmath>
#include <iomanip>

#include "solvers/text.hpp"

namespace warmsolve::solvers::WS_DEVICE {
namespace {

Precision exact_precision(Queue& queue, const Csr& matrix) {
  const auto inexact =
      total<Maxima<2>>(queue, matrix.entries(), [values = matrix.values.data()] WS_KERNEL(Index e) {
        const Scalar value = values[e];
        const bool half = std::abs(value) <= Half::kLargest && static_cast<float>(Half(value)) == value;
        return Maxima<2>{half ? 0.0 : 1.0, static_cast<float>(value) == value ? 0.0 : 1.0};
      });
  if (inexact[1] > 0) return Precision::full;
  return inexact[0] > 0 ? Precision::single : Precision::half;
}

/// Returns each row's sum of |a_ij|, j ≠ i.
Buffer<double> analyse_rows(Queue& queue, const Csr& matrix, Analysis& analysis) {
  const CsrView a = matrix.view();
  analysis.diagonal = Buffer<Scalar>(queue, a.rows);
  analysis.fixed = Buffer<std::uint8_t>(queue, a.rows);
  analysis.heavy = Buffer<std::uint8_t>(queue, a.rows);
  std::uint8_t* heavy = analysis.heavy.data();
  Buffer<double> off_diagonal(queue, a.rows);
  Scalar* diagonal = analysis.diagonal.data();
  std::uint8_t* fixed = analysis.fixed.data();
  double* others = off_diagonal.data();
  for_each_team(queue, a.rows, matrix.row_team(), [=] WS_KERNEL(Index i, const Team& team) {
    Scalar own = 0;
    double rest = 0;
    for (Index e = a.begin(i) + team.lane; e < a.end(i); e += team.size) {
      if (a.indices[e] == i) {
        own = a.values[e];
      } else {
        rest += std::abs(a.values[e]);
      }
    }
    own = team.combine<Add>(own);
    rest = team.combine<Add>(rest);
    if (team.lane != 0) return;
    diagonal[i] = own;
    others[i] = rest;
    fixed[i] = own != 0 && rest == 0;
    heavy[i] = own != 0 && rest <= 1e-4 * std::abs(own);
  });

  const auto counts = total<Sums<6>>(queue, a.rows, [=] WS_KERNEL(Index i) {
    const auto one_if = [](bool holds) { return holds ? 1.0 : 0.0; };
    return Sums<6>{one_if(fixed[i]),
                   one_if(diagonal[i] == 0),
                   one_if(!fixed[i] && diagonal[i] > 0),
                   one_if(!fixed[i] && diagonal[i] < 0),
                   one_if(heavy[i]),
                   one_if(diagonal[i] == 0 && others[i] == 0)};
  });
  const auto extremes = total<Maxima<2>>(queue, a.rows, [=] WS_KERNEL(Index i) {
    return Maxima<2>{static_cast<double>(a.length(i)),
                     others[i] == 0 ? 0 : others[i] / std::abs(diagonal[i])};
  });
  MatrixInfo& info = analysis.info;
  info.fixed_rows = static_cast<Count>(counts[0]);
  info.zero_diagonals = static_cast<Count>(counts[1]);
  info.diagonal_sign = DiagonalSign::positive;
  if (counts[3] > 0) info.diagonal_sign = counts[2] > 0 ? DiagonalSign::mixed : DiagonalSign::negative;
  info.longest_row = static_cast<Count>(extremes[0]);
  analysis.heavy_rows = static_cast<Count>(counts[4]);
  analysis.empty_rows = static_cast<Count>(counts[5]);
  analysis.dominance = extremes[1];
  return off_diagonal;
}

/// Describes the first entry that differs from its mirror image by more than rounding, if there is one.
std::string find_asymmetry(Queue& queue, const Csr& matrix, const Analysis& analysis,
                           const double* off_diagonal) {
  // Values that all fit single precision were probably assembled in it.
  const double tolerance = analysis.exact_precision == Precision::full ? 1e-10 : 1e-6;
  const CsrView a = matrix.view();
  const Index none = matrix.entries();
  const auto first = filled<Index>(queue, 1, none);
  for_each_team(queue, a.rows, {lanes_for(matrix.mean_length() / 2)},
                [=, first = first.data(), diagonal = analysis.diagonal.data(),
                 fixed = analysis.fixed.data()] WS_KERNEL(Index i, const Team& team) {
                  if (fixed[i]) return;
                  const auto root_size = [&](Index row) {
                    return std::sqrt(std::abs(diagonal[row]) + off_diagonal[row]);
                  };
                  for (Index e = a.begin(i) + team.lane; e < a.end(i); e += team.size) {
                    const Index j = a.indices[e];
                    if (j == i || fixed[j]) continue;
                    const Index mirror = a.find(j, i);
                    const double gap = std::abs(a.values[e] - (mirror < 0 ? 0 : a.values[mirror]));
                    if (gap <= tolerance * std::abs(a.values[e])) continue;
                    if (gap <= tolerance * root_size(i) * root_size(j)) continue;
                    if (e < atomic_load(first)) atomic_min(first, e);
                  }
                });
  const Index entry = read(queue, first.data());
  if (entry == none) return {};
  const auto pair = total<Sums<4>>(queue, 1, [=] WS_KERNEL(Count) {
    const Index i = a.row_of(entry);
    const Index j = a.indices[entry];
    const Index mirror = a.find(j, i);
    return Sums<4>{static_cast<double>(i), static_cast<double>(j), a.values[entry],
                   mirror < 0 ? 0 : a.values[mirror]};
  });
  return text(std::setprecision(12), "A(", pair[0], ", ", pair[1], ") is ", pair[2], " but A(", pair[1], ", ",
              pair[0], ") is ", pair[3], ", counting from 0");
}

}  // namespace

Analysis analyse(Queue& queue, const Csr& matrix) {
  Analysis analysis{{matrix.rows, matrix.columns, matrix.entries()}};
  analysis.exact_precision = exact_precision(queue, matrix);
  const Buffer<double> off_diagonal = analyse_rows(queue, matrix, analysis);
  if (matrix.rows == matrix.columns) {
    analysis.asymmetry = find_asymmetry(queue, matrix, analysis, off_diagonal.data());
    analysis.info.symmetric = analysis.asymmetry.empty();
  }
  return analysis;
}

}  // namespace warmsolve::solvers::WS_DEVICE
