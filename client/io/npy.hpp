#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "client/io/arrays.hpp"
#include "client/io/source.hpp"

namespace warmsolve::io {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// A NumPy array with its values converted to T, in the order of the file. The last three members are as in
/// a DenseBlock.
template <class T>
struct NpyArray {
  std::vector<std::int64_t> shape;
  bool fortran_order = false;
  std::vector<T> values;
  std::vector<T> imaginary;
  bool single = false;

  /// How far apart neighbours along an axis lie in `values`.
  [[nodiscard]] std::int64_t stride(std::size_t axis) const {
    std::int64_t stride = 1;
    for (std::size_t other = 0; other < shape.size(); ++other) {
      if (fortran_order ? other < axis : other > axis) stride *= shape[other];
    }
    return stride;
  }
};

// Each of these reads the source's current member as a .npy file.
NpyArray<double> read_npy_numbers(Source& source);
NpyArray<Index> read_npy_indices(Source& source);
std::string read_npy_ascii(Source& source);

/// A scalar or a vector is one column.
DenseBlock read_npy_block(Source& source);

/// Likewise. Its values are finite.
DenseMatrix read_npy_matrix(Source& source);

/// What comes before the values in a .npy file. `type` is such as "f8", in this machine's byte order.
std::string npy_header(std::string_view type, const std::vector<std::int64_t>& shape);

}  // namespace warmsolve::io
