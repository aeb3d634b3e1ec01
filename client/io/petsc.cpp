// A file is a series of objects, big-endian, each of which starts with the integer that names its class:
//   Mat  class, rows, columns, entries, each row's length, each entry's column, each entry's value
//        (dense: `entries` is -1, and the values follow at once, row after row)
//   Vec  class, length, values
//   IS   class, length, integers

#include "client/io/petsc.hpp"

#include <bit>
#include <numeric>
#include <set>
#include <utility>

#include "client/io/binary.hpp"
#include "client/io/structure.hpp"

namespace warmsolve::io {
namespace {

using namespace std::string_view_literals;

constexpr bool kSwapped = std::endian::native == std::endian::little;
constexpr std::string_view kNarrowMark = "\0\x12\x7b"sv;  ///< All but the last byte of any class.
constexpr std::string_view kWideMark = "\0\0\0\0\0\x12\x7b"sv;
constexpr Index kVec = 1211214;
constexpr Index kMat = 1211216;
constexpr Index kIndexSet = 1211218;
constexpr Index kDense = -1;

/// Read as a double, a complex64 has its imaginary part for the low half of the fraction. A true double has
/// zeros or noise there, which only one time in six makes a float near the high half in size. So if all do,
/// eight different ones are convincing, and so is one as round as 1.0F.
bool look_like_float_pairs(const std::vector<double>& values) {
  constexpr int kNearExponents = 20;
  constexpr std::size_t kConvincing = 8;
  const auto exponent = [](std::uint32_t bits) { return static_cast<int>(bits >> 23 & 255); };
  std::set<std::uint32_t> different;
  bool round = false;
  for (const double value : values) {
    const auto high = static_cast<std::uint32_t>(std::bit_cast<std::uint64_t>(value) >> 32);
    const auto low = static_cast<std::uint32_t>(std::bit_cast<std::uint64_t>(value));
    if (low << 3 == 0) continue;  // As in a float that was widened.
    if (high << 1 != 0 && std::abs(exponent(low) - exponent(high)) > kNearExponents) return false;
    round = round || low << 16 == 0;
    if (different.size() < kConvincing) different.insert(low >> 16);  // By more than rounding errors.
  }
  return round || different.size() == kConvincing;
}

class PetscReader {
 public:
  PetscReader(Source& source, PetscScalar scalar)
      : source_(source),
        stated_(scalar != PetscScalar::unstated),
        scalar_(stated_ ? scalar : PetscScalar::float64),
        wide_(source.peek(8).starts_with(kWideMark)) {}

  Contents contents() && {
    while ((!matrix_ || vectors_.empty()) && !source_.peek(1).empty() && read_object()) continue;
    if (!matrix_) return {columns()};
    Contents contents{std::move(*matrix_)};
    if (vectors_.empty()) return contents;
    const std::int64_t rows = vectors_[0].rows;
    contents.rhs = std::move(vectors_[0]);
    if (!source_.peek(1).empty() && integers(1, "the class")[0] == kVec &&
        size("a vector's length") == rows) {
      contents.guess = block(rows, 1);
    }
    return contents;
  }

 private:
  /// False for a class whose length is unknown, such as a mesh.
  bool read_object() {
    const Index kind = integers(1, "the class")[0];
    if (kind == kIndexSet) {
      integers(size("the length of an index set"), "the indices");
    } else if (kind == kVec) {
      vectors_.push_back(block(size("a vector's length"), 1));
    } else if (kind == kMat) {
      Array array = matrix();
      if (!matrix_) {
        matrix_ = std::move(array);
      } else if (auto* dense = std::get_if<DenseBlock>(&array)) {
        vectors_.push_back(std::move(*dense));
      }
    } else if (!matrix_ && vectors_.empty()) {
      throw Error(source_.name(), "the PETSc object of class {} is neither a matrix nor a vector", kind);
    } else {
      return false;
    }
    check_next_object();
    return true;
  }

  Array matrix() {
    const Index rows = size("the number of rows");
    const Index columns = size("the number of columns");
    const Index entries = integers(1, "the number of entries")[0];
    if (entries == kDense) return from_rows(block(rows, columns));

    SparseMatrix sparse{.layout = Layout::csr, .rows = rows, .columns = columns};
    std::vector<Index> lengths = integers(rows, "the row lengths");
    check_indices(lengths, kMaxIndex, source_.name(), "row lengths");
    if (const auto sum = std::accumulate(lengths.begin(), lengths.end(), std::int64_t{0}); sum != entries) {
      throw Error(source_.name(), "the rows have {} entries, but the header declares {}", sum, entries);
    }
    lengths.push_back(0);
    std::exclusive_scan(lengths.begin(), lengths.end(), lengths.begin(), 0);
    sparse.row_indices = std::move(lengths);
    sparse.column_indices = integers(entries, "the column indices");
    check_indices(sparse.column_indices, columns, source_.name(), "column indices");
    read_values(entries, sparse);
    return sparse;
  }

  DenseBlock block(std::int64_t rows, std::int64_t columns) {
    DenseBlock dense{rows, columns};
    read_values(rows * columns, dense);
    return dense;
  }

  template <class AnyArray>
  void read_values(std::size_t count, AnyArray& array) {
    if (scalar_ == PetscScalar::float64) read_binary<double>(source_, count, kSwapped, array);
    if (scalar_ == PetscScalar::float32) read_binary<float>(source_, count, kSwapped, array);
    if (scalar_ == PetscScalar::complex128) read_binary<double, 2>(source_, count, kSwapped, array);
    if (scalar_ == PetscScalar::complex64) read_binary<float, 2>(source_, count, kSwapped, array);
    array.single = scalar_ == PetscScalar::float32 || scalar_ == PetscScalar::complex64;
    if (array.values.size() < count) {
      throw misread(
          fmt::format("the file ends after {} of an object's {} values", array.values.size(), count));
    }
    if (!stated_ && look_like_float_pairs(array.values))
      throw misread("the values look like float32 or complex64");
  }

  /// Values of the wrong width end in the wrong place.
  void check_next_object() {
    const std::string_view next = source_.peek(8);
    if (!next.empty() && !next.starts_with(wide_ ? kWideMark : kNarrowMark)) {
      throw misread("what follows an object's values is no PETSc object");
    }
  }

  [[nodiscard]] Error misread(std::string_view symptom) const {
    return {source_.name(),
            "{}; either it is damaged, or its numbers are not {}: a PETSc binary file does not record their "
            "type, so name it with --petsc-scalar",
            symptom, choice_name(scalar_)};
  }

  std::vector<Index> integers(std::size_t count, std::string_view what) {
    struct {
      std::vector<Index> values;
    } read;
    if (wide_) {
      read_binary<std::int64_t>(source_, count, kSwapped, read);
    } else {
      read_binary<std::int32_t>(source_, count, kSwapped, read);
    }
    if (read.values.size() < count)
      throw Error(source_.name(), "the file ends inside an object, at {}", what);
    return std::move(read.values);
  }

  Index size(std::string_view what) {
    const Index value = integers(1, what)[0];
    if (value < 0) throw Error(source_.name(), "{} is {}", what, value);
    return value;
  }

  DenseBlock columns() {
    if (vectors_.empty()) throw Error(source_.name(), "this PETSc file holds neither a matrix nor a vector");
    DenseBlock all = std::move(vectors_[0]);
    for (; all.columns < std::ssize(vectors_); ++all.columns) {
      const DenseBlock next = std::move(vectors_[all.columns]);
      if (next.rows != all.rows) {
        throw Error(source_.name(), "vector {} has {} rows, but the first has {}", all.columns + 1, next.rows,
                    all.rows);
      }
      all.values.insert(all.values.end(), next.values.begin(), next.values.end());
      all.imaginary.insert(all.imaginary.end(), next.imaginary.begin(), next.imaginary.end());
    }
    return all;
  }

  Source& source_;
  bool stated_;
  PetscScalar scalar_;
  bool wide_;
  std::optional<Array> matrix_;
  std::vector<DenseBlock> vectors_;
};

}  // namespace

bool is_petsc(std::string_view start) {
  return start.starts_with(kNarrowMark) || start.starts_with(kWideMark);
}

Contents read_petsc(Source& source, PetscScalar scalar) {
  return PetscReader(source, scalar).contents();
}

}  // namespace warmsolve::io
