#include "client/io/npy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <type_traits>
#include <utility>

#include "client/io/binary.hpp"
#include "client/io/error.hpp"
#include "client/io/structure.hpp"

namespace warmsolve::io {
namespace {

constexpr char kNativeOrder = std::endian::native == std::endian::little ? '<' : '>';
constexpr std::size_t kLongestHeader = 1 << 16;
constexpr std::int64_t kMostValues = std::int64_t{1} << 48;
constexpr std::int64_t kValuesAtOnce = 1 << 16;

struct Header {
  std::string type;  ///< Such as "f8".
  bool swapped = false;
  bool fortran_order = false;
  std::vector<std::int64_t> shape;
  std::int64_t count = 1;
};

std::string read_header_bytes(Source& source, std::size_t size) {
  std::string bytes(size, '\0');
  if (source.read(bytes) < size) throw Error(source.name(), "the file ends inside its .npy header");
  return bytes;
}

/// The text of the header's Python dictionary.
std::string read_dictionary(Source& source) {
  const std::string start = read_header_bytes(source, kNpyMagic.size() + 2);
  const int version = static_cast<unsigned char>(start[kNpyMagic.size()]);
  if (!start.starts_with(kNpyMagic) || version < 1 || version > 3) {
    throw Error(source.name(), "this is not a .npy file of version 1, 2 or 3");
  }
  std::size_t length = 0;
  for (int shift = 0; const char byte : read_header_bytes(source, version == 1 ? 2 : 4)) {
    length |= std::size_t{static_cast<unsigned char>(byte)} << std::exchange(shift, shift + 8);
  }
  if (length > kLongestHeader)
    throw Error(source.name(), "a .npy header of {} bytes is not plausible", length);
  std::string dictionary = read_header_bytes(source, length);
  std::erase(dictionary, ' ');
  std::ranges::replace(dictionary, '"', '\'');
  return dictionary;
}

Header read_header(Source& source) {
  const std::string dictionary = read_dictionary(source);
  const auto malformed = [&] {
    return Error(source.name(), "the .npy header {:?} does not describe a plain array",
                 dictionary.substr(0, 200));
  };
  const auto between = [&](std::string_view opening, const char* closing) {
    const std::size_t start = dictionary.find(opening);
    const std::size_t stop =
        start == std::string::npos ? start : dictionary.find_first_of(closing, start + opening.size());
    if (stop == std::string::npos) throw malformed();
    return std::string_view(dictionary).substr(start + opening.size(), stop - start - opening.size());
  };

  const std::string_view type = between("'descr':'", "'");
  const std::string_view order = between("'fortran_order':", ",}");
  if (type.size() < 2 || (order != "True" && order != "False")) throw malformed();
  Header header{.type = std::string(type.substr(1)),
                .swapped = (type[0] == '<' || type[0] == '>') && type[0] != kNativeOrder,
                .fortran_order = order == "True"};
  for (std::string_view rest = between("'shape':(", ")"); !rest.empty();) {
    std::int64_t size = -1;
    rest.remove_prefix(std::from_chars(rest.data(), rest.data() + rest.size(), size).ptr - rest.data());
    if (size < 0 || size > kMostValues / std::max<std::int64_t>(header.count, 1)) throw malformed();
    header.shape.push_back(size);
    header.count *= size;
    rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of("L,")));  // Python 2 wrote 3L.
  }
  return header;
}

/// IEEE binary16, for which C++20 has no type.
struct Half {
  std::uint16_t bits;

  explicit operator double() const {
    const int exponent = bits >> 10 & 31;
    const int fraction = bits & 1023;
    double size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
    if (exponent == 31) size = fraction == 0 ? HUGE_VAL : std::nan("");
    return bits >> 15 != 0 ? -size : size;
  }
};

void check_count(Source& source, std::size_t count, const Header& header) {
  if (std::cmp_less(count, header.count)) {
    throw Error(source.name(), "the file ends after {} of the {} values that its header declares", count,
                header.count);
  }
  if (source.peek(1).empty()) return;
  throw Error(source.name(), "the file goes on after the {} values that its header declares", header.count);
}

/// Each value is `kParts` of Stored: one, or a real and an imaginary part.
template <class T, class Stored, int kParts = 1>
NpyArray<T> read_as(Source& source, const Header& header) {
  NpyArray<T> array{.shape = header.shape,
                    .fortran_order = header.fortran_order,
                    .single = !std::is_integral_v<Stored> && sizeof(Stored) <= sizeof(float)};
  read_binary<Stored, kParts>(source, header.count, header.swapped, array);
  check_count(source, array.values.size(), header);
  return array;
}

template <class T>
NpyArray<T> read_numbers(Source& source, const Header& header) {
  const std::string& type = header.type;
  if (type == "i1") return read_as<T, std::int8_t>(source, header);
  if (type == "i2") return read_as<T, std::int16_t>(source, header);
  if (type == "i4") return read_as<T, std::int32_t>(source, header);
  if (type == "i8") return read_as<T, std::int64_t>(source, header);
  if (type == "u1" || type == "b1") return read_as<T, std::uint8_t>(source, header);
  if (type == "u2") return read_as<T, std::uint16_t>(source, header);
  if (type == "u4") return read_as<T, std::uint32_t>(source, header);
  if (type == "u8") return read_as<T, std::uint64_t>(source, header);
  if constexpr (std::is_floating_point_v<T>) {
    if (type == "f2") return read_as<T, Half>(source, header);
    if (type == "f4") return read_as<T, float>(source, header);
    if (type == "f8") return read_as<T, double>(source, header);
    if (type == fmt::format("f{}", sizeof(long double))) return read_as<T, long double>(source, header);
    if (type == "c8") return read_as<T, float, 2>(source, header);
    if (type == "c16") return read_as<T, double, 2>(source, header);
    if (type == fmt::format("c{}", 2 * sizeof(long double)))
      return read_as<T, long double, 2>(source, header);
  }
  throw Error(source.name(), "expected {}, found the NumPy type {:?}",
              std::is_integral_v<T> ? "integers" : "numbers", type);
}

DenseBlock read_block(Source& source, const Header& header) {
  NpyArray<double> array = read_numbers<double>(source, header);
  if (array.shape.size() > 2) {
    throw Error(source.name(), "expected one or two dimensions, found the shape ({})",
                fmt::join(array.shape, ", "));
  }
  array.shape.resize(2, 1);
  DenseBlock block{array.shape[0], array.shape[1], std::move(array.values), std::move(array.imaginary),
                   array.single};
  if (array.fortran_order) return block;
  return from_rows(std::move(block));
}

template <class T>
DenseMatrix read_as_stored(Source& source, const Header& header) {
  const std::int64_t rows = header.shape[0];
  const std::int64_t columns = header.shape[1];
  std::vector<T> values;
  while (std::ssize(values) < header.count) {
    const std::int64_t before = std::ssize(values);
    const std::int64_t count = std::min(kValuesAtOnce, header.count - before);
    reserve_toward(values, count, header.count);
    values.resize(before + count);
    const std::size_t got = source.read({reinterpret_cast<char*>(&values[before]), count * sizeof(T)});
    if (got < count * sizeof(T)) check_count(source, before + got / sizeof(T), header);
    const auto bad = std::find_if(values.begin() + before, values.end(), [](T value) {
      return !std::isfinite(std::real(value)) || !std::isfinite(std::imag(value));
    });
    if (bad == values.end()) continue;
    const std::int64_t k = bad - values.begin();
    check_finite(*bad, header.fortran_order ? k % rows : k / columns,
                 header.fortran_order ? k / rows : k % columns, source.name());
  }
  check_count(source, values.size(), header);
  return {rows, columns, !header.fortran_order, std::move(values)};
}

}  // namespace

NpyArray<double> read_npy_numbers(Source& source) {
  return read_numbers<double>(source, read_header(source));
}

NpyArray<Index> read_npy_indices(Source& source) {
  return read_numbers<Index>(source, read_header(source));
}

std::string read_npy_ascii(Source& source) {
  read_header(source);
  // Dropping the zeros makes bytes and UTF-32 of either byte order alike.
  std::string text(source.peek(kLongestHeader));
  std::erase(text, '\0');
  return text;
}

DenseBlock read_npy_block(Source& source) {
  return read_block(source, read_header(source));
}

DenseMatrix read_npy_matrix(Source& source) {
  const Header header = read_header(source);
  if (header.shape.size() == 2 && !header.swapped) {
    if (header.type == "f4") return read_as_stored<float>(source, header);
    if (header.type == "f8") return read_as_stored<double>(source, header);
    if (header.type == "c8") return read_as_stored<std::complex<float>>(source, header);
    if (header.type == "c16") return read_as_stored<std::complex<double>>(source, header);
  }
  DenseBlock block = read_block(source, header);
  check_finite(block, source.name());
  return to_dense_matrix(std::move(block));
}

std::string npy_header(std::string_view type, const std::vector<std::int64_t>& shape) {
  // 128 bytes hold any shape of two dimensions, and keep the values aligned.
  constexpr char kDictionaryBytes = 128 - kNpyMagic.size() - 4;
  const std::string dictionary =
      fmt::format("{{'descr': '{}{}', 'fortran_order': {}, 'shape': ({}{}), }}", kNativeOrder, type,
                  shape.size() > 1 ? "True" : "False", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  return std::string(kNpyMagic) + std::string{1, 0, kDictionaryBytes, 0} +
         fmt::format("{:<{}}\n", dictionary, kDictionaryBytes - 1);
}

}  // namespace warmsolve::io
