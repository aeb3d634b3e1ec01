#include "client/io/npz.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <utility>

#include "client/io/error.hpp"
#include "client/io/npy.hpp"
#include "client/io/structure.hpp"

namespace warmsolve::io {
namespace {

class NpzReader {
 public:
  NpzReader(Source& source, std::string name) : name_(std::move(name)) {
    do {
      const std::string key = std::filesystem::path(source.member()).stem();
      if (key == "format") {
        format_ = read_npy_ascii(source);
      } else if (key == "data") {
        data_ = read_npy_numbers(source);
      } else if (key == "shape" || key == "indptr" || key == "indices" || key == "row" || key == "col" ||
                 key == "offsets") {
        integers_[key] = read_npy_indices(source).values;
      }
    } while (source.next_member());
  }

  SparseMatrix matrix() && {
    if (!format_) throw missing("format");
    if (!data_) throw missing("data");
    const std::vector<Index> shape = take("shape");
    if (shape.size() != 2 || shape[0] < 0 || shape[1] < 0) {
      throw Error(name_, "({}) is not the shape of a matrix", fmt::join(shape, ", "));
    }
    SparseMatrix matrix{.rows = shape[0], .columns = shape[1], .single = data_->single};
    if (format_ == "csr" || format_ == "csc") {
      take_compressed(matrix, std::move(*data_));
    } else if (format_ == "coo") {
      take_triplets(matrix, std::move(*data_));
    } else if (format_ == "bsr") {
      expand_blocks(matrix, *data_);
    } else if (format_ == "dia") {
      expand_diagonals(matrix, *data_);
    } else {
      throw Error(name_, "the sparse format {:?} is none of csr, csc, coo, bsr and dia",
                  format_->substr(0, 40));
    }
    return matrix;
  }

 private:
  [[nodiscard]] Error missing(std::string_view key) const {
    return {name_,
            "the zip holds no {}.npy; write a sparse matrix with scipy.sparse.save_npz, a dense array with "
            "numpy.save, and a spreadsheet as CSV",
            key};
  }

  std::vector<Index> take(const std::string& key) {
    auto node = integers_.extract(key);
    if (!node) throw missing(key);
    return std::move(node.mapped());
  }

  std::vector<Index> take_sized(const std::string& key, std::int64_t size) {
    std::vector<Index> elements = take(key);
    if (std::ssize(elements) != size) {
      throw Error(name_, "{} has {} elements, where the shape and data call for {}", key, elements.size(),
                  size);
    }
    return elements;
  }

  std::vector<Index> take_indices(const std::string& key, std::int64_t size, std::int64_t bound) {
    std::vector<Index> indices = take_sized(key, size);
    check_indices(indices, bound, name_, key);
    return indices;
  }

  std::vector<Index> take_offsets(std::int64_t lines, std::int64_t entries) {
    std::vector<Index> offsets = take_sized("indptr", lines + 1);
    check_offsets(offsets, entries, name_, "indptr");
    return offsets;
  }

  void check_dimensions(const NpyArray<double>& data, std::size_t dimensions) const {
    if (data.shape.size() != dimensions) {
      throw Error(name_, "data has {} dimensions, where its format has {}", data.shape.size(), dimensions);
    }
  }

  void take_compressed(SparseMatrix& matrix, NpyArray<double> data) {
    check_dimensions(data, 1);
    const bool by_rows = format_ == "csr";
    matrix.layout = by_rows ? Layout::csr : Layout::csc;
    (by_rows ? matrix.row_indices : matrix.column_indices) =
        take_offsets(by_rows ? matrix.rows : matrix.columns, data.shape[0]);
    (by_rows ? matrix.column_indices : matrix.row_indices) =
        take_indices("indices", data.shape[0], by_rows ? matrix.columns : matrix.rows);
    matrix.values = std::move(data.values);
    matrix.imaginary = std::move(data.imaginary);
  }

  void take_triplets(SparseMatrix& matrix, NpyArray<double> data) {
    check_dimensions(data, 1);
    matrix.row_indices = take_indices("row", data.shape[0], matrix.rows);
    matrix.column_indices = take_indices("col", data.shape[0], matrix.columns);
    matrix.values = std::move(data.values);
    matrix.imaginary = std::move(data.imaginary);
  }

  void expand_blocks(SparseMatrix& matrix, const NpyArray<double>& data) {
    check_dimensions(data, 3);
    const std::int64_t height = data.shape[1];
    const std::int64_t width = data.shape[2];
    if (height == 0 || width == 0 || matrix.rows % height != 0 || matrix.columns % width != 0) {
      throw Error(name_, "blocks of {} x {} do not tile {} x {}", height, width, matrix.rows, matrix.columns);
    }
    const std::vector<Index> offsets = take_offsets(matrix.rows / height, data.shape[0]);
    const std::vector<Index> columns = take_indices("indices", data.shape[0], matrix.columns / width);
    const std::array strides{data.stride(0), data.stride(1), data.stride(2)};
    for (std::int64_t line = 0; line + 1 < std::ssize(offsets); ++line) {
      for (Index block = offsets[line]; block < offsets[line + 1]; ++block) {
        for (std::int64_t i = 0; i < height; ++i) {
          for (std::int64_t j = 0; j < width; ++j) {
            matrix.add_from(line * height + i, columns[block] * width + j, data,
                            block * strides[0] + i * strides[1] + j * strides[2]);
          }
        }
      }
    }
  }

  /// A diagonal is indexed by column. Its zeros are padding, as SciPy takes them.
  void expand_diagonals(SparseMatrix& matrix, const NpyArray<double>& data) {
    check_dimensions(data, 2);
    const std::vector<Index> offsets = take_sized("offsets", data.shape[0]);
    const std::array strides{data.stride(0), data.stride(1)};
    for (std::int64_t k = 0; k < std::ssize(offsets); ++k) {
      const std::int64_t stop = std::min({data.shape[1], matrix.columns, matrix.rows + offsets[k]});
      for (std::int64_t column = std::max(offsets[k], 0); column < stop; ++column) {
        const std::size_t place = k * strides[0] + column * strides[1];
        if (number_at(data, place) != 0.0) matrix.add_from(column - offsets[k], column, data, place);
      }
    }
  }

  std::string name_;
  std::optional<std::string> format_;
  std::optional<NpyArray<double>> data_;
  std::map<std::string, std::vector<Index>> integers_;
};

}  // namespace

SparseMatrix read_npz(Source& source, const std::string& name) {
  return NpzReader(source, name).matrix();
}

}  // namespace warmsolve::io
