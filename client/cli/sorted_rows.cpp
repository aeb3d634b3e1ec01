#include "client/cli/sorted_rows.hpp"

#include <algorithm>
#include <numeric>
#include <span>

namespace warmsolve::cli {
namespace {

struct Place {
  io::Index column;
  io::Index entry;  ///< In the matrix's arrays. It keeps the order in which repeated entries are summed.

  auto operator<=>(const Place&) const = default;
};

bool has_sorted_rows(const io::SparseMatrix& matrix) {
  if (matrix.layout != io::Layout::csr) return false;
  for (std::int64_t row = 0; row < matrix.rows; ++row) {
    for (io::Index k = matrix.row_indices[row] + 1; k < matrix.row_indices[row + 1]; ++k) {
      if (matrix.column_indices[k - 1] >= matrix.column_indices[k]) return false;
    }
  }
  return true;
}

void append_row(io::SparseMatrix& sorted, const io::SparseMatrix& matrix, std::span<Place> places,
                StoredZeros zeros) {
  std::sort(places.begin(), places.end());
  for (auto place = places.begin(); place != places.end();) {
    const io::Index column = place->column;
    std::complex<double> sum;
    for (; place != places.end() && place->column == column; ++place) sum += number_at(matrix, place->entry);
    if (zeros == StoredZeros::drop && sum == 0.0) continue;
    sorted.column_indices.push_back(column);
    sorted.values.push_back(sum.real());
    if (!matrix.imaginary.empty()) sorted.imaginary.push_back(sum.imag());
  }
  sorted.row_indices.push_back(static_cast<io::Index>(sorted.values.size()));
}

}  // namespace

io::SparseMatrix with_sorted_rows(io::SparseMatrix matrix, StoredZeros zeros) {
  if (zeros == StoredZeros::keep && has_sorted_rows(matrix)) return matrix;

  // A counting sort, in which each row's cursor moves from its start to its end.
  std::vector<std::size_t> cursors(matrix.rows);
  matrix.for_each_place([&](io::Index row, io::Index /*column*/, std::size_t /*k*/) { ++cursors[row]; });
  std::exclusive_scan(cursors.begin(), cursors.end(), cursors.begin(), std::size_t{0});
  std::vector<Place> places(matrix.values.size());
  matrix.for_each_place([&](io::Index row, io::Index column, std::size_t k) {
    places[cursors[row]++] = {column, static_cast<io::Index>(k)};
  });

  io::SparseMatrix sorted{.layout = io::Layout::csr,
                          .rows = matrix.rows,
                          .columns = matrix.columns,
                          .row_indices = {0},
                          .single = matrix.single};
  sorted.column_indices.reserve(places.size());
  sorted.values.reserve(places.size());
  std::size_t start = 0;
  for (const std::size_t end : cursors) {
    append_row(sorted, matrix, std::span(places).subspan(start, end - start), zeros);
    start = end;
  }
  return sorted;
}

}  // namespace warmsolve::cli
