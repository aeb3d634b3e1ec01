// PETSc's and MATLAB's files. SciPy and h5py wrote the MAT samples.

#include <algorithm>
#include <cmath>

#include "tests/io/fixture.hpp"

namespace warmsolve::io {
namespace {

using ::testing::HasSubstr;
using Petsc = Reading;
using Matlab = Reading;

constexpr int kVec = 1211214;
constexpr int kMat = 1211216;
constexpr int kIndexSet = 1211218;

template <class T>
std::string big_endian(std::initializer_list<T> values) {
  std::string bytes;
  for (const T& value : values) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    std::reverse(bytes.end() - sizeof value, bytes.end());
  }
  return bytes;
}

/// The start of a 2 x 2 matrix with three entries.
template <class Integer = int>
std::string pattern() {
  return big_endian<Integer>({kMat, 2, 2, 3, 2, 1, 0, 1, 1});
}

std::string petsc_matrix() {
  return pattern() + big_endian({4.0, -1.0, 3.0});
}

std::string petsc_vector(double first, double second) {
  return big_endian({kVec, 2}) + big_endian({first, second});
}

const Rows kMatrix{{4, -1}, {0, 3}};

TEST_F(Petsc, ReadsEveryWidthOfIndexAndScalar) {
  for (const std::string& start : {pattern(), pattern<std::int64_t>()}) {
    const auto expect = [&](const std::string& values, PetscScalar scalar,
                            const std::vector<double>& imaginary, bool single) {
      EXPECT_EQ(read_system(saved(start + values), {}, scalar).matrix,
                (SparseMatrix{Layout::csr, 2, 2, {0, 2, 3}, {0, 1, 1}, {4, -1, 3}, imaginary, single}));
    };
    expect(big_endian<double>({4, -1, 3}), PetscScalar::float64, {}, false);
    expect(big_endian<float>({4, -1, 3}), PetscScalar::float32, {}, true);
    expect(big_endian<double>({4, 5, -1, 6, 3, 7}), PetscScalar::complex128, {5, 6, 7}, false);
    expect(big_endian<float>({4, 5, -1, 6, 3, 7}), PetscScalar::complex64, {5, 6, 7}, true);
  }
}

TEST_F(Petsc, TheVectorsAreTheRightHandSideAndTheGuess) {
  const std::string b = petsc_vector(2, 6);
  const std::string index_set = big_endian({kIndexSet, 2, 1, 0});
  const std::string other_matrix = pattern() + big_endian({1.0, 1.0, 1.0});
  const std::string bag = big_endian({1211219, 99});
  const std::vector<std::string> files{
      petsc_matrix() + b, b + petsc_matrix(), petsc_matrix() + index_set + b + bag,
      petsc_matrix() + other_matrix + b, petsc_matrix() + b + big_endian({kVec, 3, 0})};
  for (const std::string& bytes : files) {
    EXPECT_EQ(matrix(bytes), kMatrix);
    EXPECT_EQ(system(bytes).rhs, (DenseBlock{2, 1, {2, 6}}));
  }
  EXPECT_EQ(read_guess(saved(petsc_matrix() + b + petsc_vector(1, 2))), (DenseBlock{2, 1, {1, 2}}));
  EXPECT_THAT(refusal_of([&] { read_guess(saved(petsc_matrix() + b + other_matrix + b)); }),
              HasSubstr("but no guess"));
  EXPECT_EQ(block(b + petsc_vector(7, 8)), (Rows{{2, 7}, {6, 8}}));
}

TEST_F(Petsc, Complex64IsNotTakenForFloat64Unasked) {
  std::string pairs = big_endian({kVec, 12});
  std::string doubles = pairs;
  for (int k = 1; k <= 12; ++k) {
    pairs += big_endian({1.0F, 0.13F * static_cast<float>(k)});
    doubles += big_endian({std::sqrt(k + 10.0)});
  }
  EXPECT_THAT(refusal(pairs), HasSubstr("the values look like float32 or complex64"));
  EXPECT_EQ(read_block(saved(pairs), {}, PetscScalar::float64).rows, 12);
  EXPECT_THAT(refusal(big_endian({kVec, 1}) + big_endian({4.0F, -1.0F})),
              HasSubstr("look like float32 or complex64"));
  EXPECT_EQ(block(doubles).at(5).at(0), 4);
}

TEST_F(Petsc, DenseMatricesAreStoredByRows) {
  const std::string dense = big_endian({kMat, 2, 3, -1}) + big_endian<double>({1, 2, 3, 4, 5, 6});
  EXPECT_EQ(matrix(dense), (Rows{{1, 2, 3}, {4, 5, 6}}));
  EXPECT_EQ(system(petsc_matrix() + dense).rhs, (DenseBlock{2, 3, {1, 4, 2, 5, 3, 6}}));
}

TEST_F(Petsc, ErrorsNameTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {pattern() + big_endian<float>({4, -1, 3}), "ends after 1 of an object's 3 values"},
      {pattern() + big_endian<double>({4, 5, -1, 6, 3, 7}), "its numbers are not float64"},
      {pattern().substr(0, 30), "ends inside an object, at the column indices"},
      {big_endian({kMat, -2, 2, 0}), "the number of rows is -2"},
      {big_endian({kMat, 2, 2, 3, 2, 2}), "the rows have 4 entries, but the header declares 3"},
      {big_endian({kMat, 2, 2, 3, 4, -1}), "row lengths[1] is -1"},
      {big_endian({kMat, 1, 2, 1, 1, 2}), "column indices[0] is 2, outside the range of 0 to 1"},
      {big_endian({kMat, 2'000'000'000, 2'000'000'000, -1}), "ends after 0 of"},
      {big_endian<std::int64_t>({kMat, 1LL << 40, 2, 0}), "past the limit"},
      {big_endian({1211219, 0}), "class 1211219 is neither a matrix nor a vector"},
      {petsc_matrix() + petsc_vector(1, std::nan("")), "the right-hand side in"},
      {petsc_vector(1, 2) + big_endian({kVec, 0}), "vector 2 has 0 rows, but the first has 2"},
  };
  for (const auto& [bytes, message] : cases) EXPECT_THAT(refusal(bytes), HasSubstr(message));
}

TEST_F(Matlab, ReadsASystemFromAProblemOrFromVariables) {
  for (const char* name : {"problem.mat", "variables.mat", "version73.mat"}) {
    EXPECT_EQ(matrix(sample(name)), kMatrix) << name;
    EXPECT_EQ(system(sample(name)).rhs, (DenseBlock{2, 1, {2, 6}})) << name;
  }
  EXPECT_EQ(read_guess(saved(sample("problem.mat"))), (DenseBlock{2, 1, {1, 2}}));
  EXPECT_THAT(refusal(packed(ARCHIVE_FORMAT_RAW, ARCHIVE_FILTER_XZ, {{"a", sample("variables.mat")}})),
              HasSubstr("name the file itself"));
}

TEST_F(Matlab, ReadsTheOnlyArrayWhateverItsName) {
  EXPECT_EQ(matrix(sample("complex.mat")), kMatrix);
  EXPECT_EQ(imaginary(sample("complex.mat")), (Rows{{8, -2}, {0, 6}}));
  EXPECT_EQ(read_block(saved(sample("single.mat"))), (DenseBlock{1, 2, {2, 6}, {}, true}));
  EXPECT_THAT(refusal(sample("unnamed.mat")), HasSubstr("the variables are \"K, f\"; save one array alone"));
}

TEST_F(Matlab, ADamagedFileIsNeverMisread) {
  const std::string whole = sample("problem.mat");
  for (std::size_t at = 128; at < whole.size(); ++at) {
    EXPECT_THAT(refusal(whole.substr(0, at)), HasSubstr("input")) << at;
    std::string flipped = whole;
    flipped[at] ^= 4;
    if (refusal(flipped) != "(no error)") continue;
    EXPECT_EQ(matrix(flipped), kMatrix) << at;
    EXPECT_EQ(system(flipped).rhs, (DenseBlock{2, 1, {2, 6}})) << at;
  }
  const std::string plain = sample("variables.mat");
  EXPECT_THAT(refusal(plain.substr(0, plain.size() - 4)), HasSubstr("damaged or cut short"));
}

TEST_F(Matlab, FalseDimensionsCostNoMemory) {
  std::string bytes = sample("single.mat");
  bytes[167] = 1;  // The highest byte of the number of columns.
  EXPECT_THAT(refusal(bytes), HasSubstr("\"load\" declares more values than it holds"));
}

}  // namespace
}  // namespace warmsolve::io
