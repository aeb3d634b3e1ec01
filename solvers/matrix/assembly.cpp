#include "solvers/matrix/assembly.hpp"

#include <cmath>

#include "solvers/text.hpp"

namespace warmsolve::solvers::WS_FIELD {
namespace {

struct RawIndices {
  const Index* words;
  bool wide;

  WS_KERNEL Count operator[](Count i) const {
    return wide ? reinterpret_cast<const Count*>(words)[i] : words[i];
  }
};

Count read_index(Queue& queue, RawIndices indices, Count i) {
  once(queue, [=, mailbox = queue.mailbox<Count>()] WS_KERNEL() { *mailbox = indices[i]; });
  return queue.collect<Count>();
}

void check_offsets(Queue& queue, RawIndices offsets, Count lines, Count entries, const char* axis) {
  const auto bad = find_first(queue, lines + 1, [=] WS_KERNEL(Count i) {
    if (i == 0) return offsets[0] != 0;
    return offsets[i] < offsets[i - 1] || offsets[i] > entries || (i == lines && offsets[i] != entries);
  });
  if (!bad) return;
  throw Error(Fault::invalid_input,
              text(axis, " offset ", *bad, " (counting from 0) is ", read_index(queue, offsets, *bad),
                   ": the offsets must start at 0, never fall, and end at the number of entries, ", entries));
}

void check_indices(Queue& queue, RawIndices indices, Count lines, Count entries, const char* axis) {
  const auto bad =
      find_first(queue, entries, [=] WS_KERNEL(Count e) { return indices[e] < 0 || indices[e] >= lines; });
  if (!bad) return;
  throw Error(Fault::invalid_input, text("entry ", *bad, " (counting from 0) has ", axis, " ",
                                         read_index(queue, indices, *bad), ", outside 0 to ", lines - 1));
}

/// Checks the offsets or indices of one axis, and narrows them to 32 bits.
Buffer<Index> checked_axis(Queue& queue, Buffer<Index> words, const MatrixShape& shape, Layout compressed) {
  const bool is_rows = compressed == Layout::csr;
  const RawIndices raw{words.data(), shape.index_type == IndexType::int64};
  const auto check = shape.layout == compressed ? check_offsets : check_indices;
  check(queue, raw, is_rows ? shape.rows : shape.columns, shape.entries, is_rows ? "row" : "column");
  if (!raw.wide) return words;
  return tabulate<Index>(queue, words.size() / 2, [=] WS_KERNEL(Count i) { return raw[i]; });
}

bool rows_ascend(Queue& queue, const Csr& matrix) {
  // Every fall in the columns must be where a row starts.
  const CsrView a = matrix.view();
  const auto falls = [=] WS_KERNEL(Index e) -> bool { return e > 0 && a.indices[e] <= a.indices[e - 1]; };
  return sum(queue, matrix.entries(), falls) ==
         sum(queue, a.rows, [=] WS_KERNEL(Index i) { return a.length(i) > 0 && falls(a.begin(i)); });
}

/// One index an entry, from offsets.
Buffer<Index> expand(Queue& queue, const Buffer<Index>& offsets, Count entries) {
  const CsrView lines{static_cast<Index>(offsets.size() - 1), 1, 1, offsets.data(), nullptr, nullptr};
  return tabulate<Index>(queue, entries, [=] WS_KERNEL(Index e) { return lines.row_of(e); });
}

/// `matrix` comes with each triplet's column and value.
void sort_and_sum(Queue& queue, Csr& matrix, Buffer<Index> rows) {
  const Index triplets = matrix.entries();
  const int column_bits = bits_below(matrix.columns);
  auto sorted_keys = tabulate<std::uint64_t>(
      queue, triplets, [=, rows = rows.data(), columns = matrix.indices.data()] WS_KERNEL(Index e) {
        return (Count{rows[e]} << column_bits) | columns[e];
      });
  rows = {};
  auto sorted_order = tabulate<Index>(queue, triplets, [] WS_KERNEL(Index e) { return e; });
  sort_pairs(queue, sorted_keys, sorted_order, column_bits + bits_below(matrix.rows));
  const std::uint64_t* keys = sorted_keys.data();
  const auto places =
      offsets_of(queue, triplets, [=] WS_KERNEL(Index e) { return e == 0 || keys[e] != keys[e - 1]; });
  const Index* place = places.starts.data();

  const Buffer<Scalar> given = std::move(matrix.values);
  matrix.indices = Buffer<Index>(queue, places.total);
  matrix.values = Buffer<Scalar>(queue, matrix.entries());
  for_each(queue, triplets,
           [=, order = sorted_order.data(), given = given.data(), indices = matrix.indices.data(),
            values = matrix.values.data()] WS_KERNEL(Index e) {
             if (place[e + 1] == place[e]) return;
             Scalar value = given[order[e]];
             for (Index next = e + 1; next < triplets && keys[next] == keys[e]; ++next)
               value += given[order[next]];
             indices[place[e]] = static_cast<Index>(keys[e] & ((Count{1} << column_bits) - 1));
             values[place[e]] = value;
           });
  matrix.offsets = tabulate<Index>(queue, Count{matrix.rows} + 1, [=] WS_KERNEL(Count row) {
    return place[lower_bound(keys, 0, triplets, row << column_bits)];
  });
}

void check_values(Queue& queue, const Csr& matrix) {
  const CsrView a = matrix.view();
  const auto bad =
      find_first(queue, matrix.entries(), [=] WS_KERNEL(Index e) { return !is_finite(a.values[e]); });
  if (!bad) return;
  const auto entry = static_cast<Index>(*bad);
  const auto row = static_cast<Count>(sum(queue, 1, [=] WS_KERNEL(Count) { return a.row_of(entry); }));
  throw Error(Fault::invalid_input, text("the matrix holds ", read(queue, a.values + entry), " in row ", row,
                                         ", column ", read(queue, a.indices + entry), " (counting from 0)"));
}

void check_length(Bytes array, std::size_t expected, const char* name) {
  if (array.size() == expected) return;
  throw Error(Fault::invalid_input,
              text("the matrix's ", name, " take ", array.size(), " bytes where its shape needs ", expected));
}

}  // namespace

Buffer<Scalar> upload_values(Queue& queue, Bytes values, ScalarType type) {
  if (!is_single(type)) return to_device<Scalar>(queue, values);
  return converted<Scalar>(queue, to_device<Narrow>(queue, values));
}

RawMatrix upload_matrix(Queue& queue, const SystemInput& input) {
  const MatrixBytes expected = check_shape(input.shape);
  check_length(input.row_indices, expected.row_indices, "row indices");
  check_length(input.column_indices, expected.column_indices, "column indices");
  check_length(input.values, expected.values, "values");
  return {input.shape, to_device<Index>(queue, input.row_indices),
          to_device<Index>(queue, input.column_indices),
          upload_values(queue, input.values, input.shape.scalar_type)};
}

Csr assemble(Queue& queue, RawMatrix raw) {
  const MatrixShape& shape = raw.shape;
  Csr matrix{static_cast<Index>(shape.rows), static_cast<Index>(shape.columns)};
  auto rows = checked_axis(queue, std::move(raw.row_indices), shape, Layout::csr);
  matrix.indices = checked_axis(queue, std::move(raw.column_indices), shape, Layout::csc);
  matrix.values = std::move(raw.values);
  if (shape.layout == Layout::csr) {
    matrix.offsets = std::move(rows);
    if (!rows_ascend(queue, matrix))
      sort_and_sum(queue, matrix, expand(queue, matrix.offsets, shape.entries));
  } else {
    if (shape.layout == Layout::csc) matrix.indices = expand(queue, matrix.indices, shape.entries);
    sort_and_sum(queue, matrix, std::move(rows));
  }
  if (is_single(shape.scalar_type) && matrix.entries() < shape.entries) {
    for_each(queue, matrix.entries(), [values = matrix.values.data()] WS_KERNEL(Index e) {
      values[e] = static_cast<Narrow>(values[e]);
    });
  }
  check_values(queue, matrix);
  return matrix;
}

}  // namespace warmsolve::solvers::WS_FIELD
