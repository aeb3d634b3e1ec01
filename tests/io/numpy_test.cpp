#include <algorithm>
#include <cmath>
#include <map>

#include "tests/io/fixture.hpp"

namespace warmsolve::io {
namespace {

using ::testing::HasSubstr;
using NumPy = Reading;
using Arrays = std::map<std::string, std::string>;

template <class T>
std::string npy(std::string_view type, std::string_view shape, const std::vector<T>& values,
                bool fortran = false) {
  const std::string dictionary = fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}\n", type,
                                             fortran ? "True" : "False", shape);
  std::string bytes =
      std::string("\x93NUMPY\1") + '\0' + static_cast<char>(dictionary.size()) + '\0' + dictionary;
  for (const T& value : values) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    if (type[0] == '>') std::reverse(bytes.end() - sizeof value, bytes.end());
  }
  return bytes;
}

std::string integers(const std::vector<std::int64_t>& values) {
  return npy("<i8", fmt::format("({},)", values.size()), values);
}

std::string reals(const std::vector<double>& values) {
  return npy("<f8", fmt::format("({},)", values.size()), values);
}

/// `arrays` over those of the csr matrix with rows (1, 0, 2) and (0, 3, 0). An empty one is left out.
std::string npz(std::string_view format, Arrays arrays = {}) {
  arrays.merge(Arrays{{"format", npy("|S3", "()", std::vector(format.begin(), format.end()))},
                      {"shape", integers({2, 3})},
                      {"indptr", npy<std::int32_t>("<i4", "(3,)", {0, 2, 3})},
                      {"indices", integers({2, 0, 1})},
                      {"data", reals({2, 1, 3})}});
  Members members;
  for (const auto& [key, bytes] : arrays) {
    if (!bytes.empty()) members.emplace_back(key + ".npy", bytes);
  }
  return packed(ARCHIVE_FORMAT_ZIP, ARCHIVE_FILTER_NONE, members);
}

TEST_F(NumPy, WidensEveryRealTypeInEitherByteOrder) {
  for (const std::string order : {"<", ">"}) {
    for (const std::string& bytes : {
             npy<std::int8_t>("|i1", "(2,)", {-3, 100}),
             npy<std::int16_t>(order + "i2", "(2,)", {-3, 100}),
             npy<std::int32_t>(order + "i4", "(2L,)", {-3, 100}),
             npy<std::int64_t>(order + "i8", "(2, 1)", {-3, 100}),
             npy<std::uint16_t>(order + "f2", "(2,)", {0xc200, 0x5640}),
             npy<float>(order + "f4", "(2,)", {-3, 100}),
             npy<double>(order + "f8", "(2,)", {-3, 100}),
             npy<long double>(order + "f16", "(2,)", {-3, 100}),
         }) {
      EXPECT_EQ(block(bytes), (Rows{{-3}, {100}})) << bytes.substr(10, 16);
    }
    EXPECT_EQ(block(npy<std::uint16_t>(order + "u2", "()", {65000})), (Rows{{65000}}));
    EXPECT_EQ(block(npy<std::uint32_t>(order + "u4", "()", {4000000000})), (Rows{{4e9}}));
    EXPECT_EQ(block(npy<std::uint64_t>(order + "u8", "()", {1ULL << 63})), (Rows{{0x1p63}}));
  }
  EXPECT_EQ(block(npy<char>("|b1", "(2,)", {1, 0})), (Rows{{1}, {0}}));
  EXPECT_EQ(block(npy<std::uint16_t>("<f2", "()", {1})), (Rows{{0x1p-24}}));
}

TEST_F(NumPy, ReadsComplexNumbersAndRemembersThePrecision) {
  for (const std::string order : {"<", ">"}) {
    for (const auto& [bytes, single] :
         {std::pair{npy<float>(order + "c8", "(2, 2)", {1, 0, 0, 2, 3, -4, 0, 0}), true},
          std::pair{npy<double>(order + "c16", "(2, 2)", {1, 0, 0, 2, 3, -4, 0, 0}), false},
          std::pair{npy<long double>(order + "c32", "(2, 2)", {1, 0, 0, 2, 3, -4, 0, 0}), false}}) {
      EXPECT_EQ(system(bytes).matrix,
                (SparseMatrix{Layout::coo, 2, 2, {0, 1, 0}, {0, 0, 1}, {1, 3, 0}, {0, -4, 2}, single}));
    }
  }
  EXPECT_TRUE(system(npz("csr", {{"data", npy<float>("<f4", "(3,)", {1, 2, 3})}})).matrix.single);
  EXPECT_FALSE(system(npz("csr", {{"data", npy<std::int32_t>("<i4", "(3,)", {1, 2, 3})}})).matrix.single);
  EXPECT_EQ(imaginary(npz("dia", {{"offsets", integers({1})},
                                  {"data", npy<double>("<c16", "(1, 3)", {9, 9, 0, 2, 1, 3})}})),
            (Rows{{0, 2, 0}, {0, 0, 3}}));
  EXPECT_EQ(imaginary(npz("bsr", {{"shape", integers({1, 2})},
                                  {"indptr", integers({0, 1})},
                                  {"indices", integers({0})},
                                  {"data", npy<double>("<c16", "(1, 1, 2)", {1, 2, 3, 4})}})),
            (Rows{{2, 4}}));
}

TEST_F(NumPy, ReadsEitherOrder) {
  const std::vector<double> values{1, 2, 3, 4, 5, 0};
  EXPECT_EQ(block(npy("<f8", "(2, 3)", values)), (Rows{{1, 2, 3}, {4, 5, 0}}));
  EXPECT_EQ(block(npy("<f8", "(2, 3)", values, true)), (Rows{{1, 3, 5}, {2, 4, 0}}));
  EXPECT_EQ(system(npy("<f8", "(2, 3)", values)).matrix.values.size(), 5);
}

TEST_F(NumPy, SparseMatricesKeepTheirLayout) {
  EXPECT_EQ(system(npz("csr")).matrix, (SparseMatrix{Layout::csr, 2, 3, {0, 2, 3}, {2, 0, 1}, {2, 1, 3}}));
  EXPECT_EQ(system(npz("csc", {{"shape", integers({3, 2})}})).matrix,
            (SparseMatrix{Layout::csc, 3, 2, {2, 0, 1}, {0, 2, 3}, {2, 1, 3}}));
  EXPECT_EQ(system(npz("coo", {{"row", integers({1, 0, 1})}, {"col", integers({2, 0, 2})}})).matrix,
            (SparseMatrix{Layout::coo, 2, 3, {1, 0, 1}, {2, 0, 2}, {2, 1, 3}}));
  EXPECT_EQ(matrix(npz("", {{"format", npy<char32_t>("<U3", "()", {'c', 's', 'r'})}})),
            (Rows{{1, 0, 2}, {0, 3, 0}}));
}

TEST_F(NumPy, ExpandsBlocksAndDiagonals) {
  EXPECT_EQ(matrix(npz("bsr", {{"shape", integers({2, 4})},
                               {"indptr", integers({0, 1})},
                               {"indices", integers({1})},
                               {"data", npy<double>("<f8", "(1, 2, 2)", {1, 2, 3, 4})}})),
            (Rows{{0, 0, 1, 2}, {0, 0, 3, 4}}));
  EXPECT_EQ(matrix(npz("dia", {{"offsets", integers({-1, 1})},
                               {"data", npy<double>("<f8", "(2, 3)", {1, NAN, 9, 9, 2, 3})}})),
            (Rows{{0, 2, 0}, {1, 0, 3}}));
}

TEST_F(NumPy, ErrorsGiveThePlaceAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {npy<double>("<c16", "(2,)", {1, 0, 2}), "ends after 1 of the 2 values"},
      {npy<double>("<c16", "(1,)", {1, NAN}), "the imaginary part at row 0, column 0 (from 0) is nan"},
      {npy<double>("|O", "(1,)", {1}), "expected numbers, found the NumPy type \"O\""},
      {npy<double>("<f8", "(1, 1, 1)", {1}), "expected one or two dimensions"},
      {npy<double>("<f8", "(2147483653,)", {1}), "ends after 1 of the 2147483653 values"},
      {npy<double>("<f8", "(4294967296, 4294967296)", {}), "does not describe a plain array"},
      {npy<double>("<f8", "(-1,)", {}), "does not describe a plain array"},
      {npy<double>("<f8", "(1,)", {1, 2}), "goes on after the 1 values"},
      {npy<double>("<f8", "(2, 2)", {1, INFINITY, 3, 4}), "row 0, column 1 (from 0) is inf"},
      {npy<std::uint16_t>("<f2", "()", {0x7e00}), "is nan"},
      {reals({1}).substr(0, 20), "ends inside its .npy header"},
      {npz("lil"), "the sparse format \"lil\""},
      {npz("csr", {{"format", ""}}), "holds no format.npy"},
      {npz("csr", {{"indices", ""}}), "holds no indices.npy"},
      {npz("csr", {{"shape", integers({3})}}), "(3) is not the shape of a matrix"},
      {npz("csr", {{"shape", integers({3, 3})}, {"indptr", integers({0, 2, 1, 3})}}),
       "indptr[2] is 1, less than the 2"},
      {npz("csr", {{"indptr", integers({0, 2, 4})}}), "indptr runs from 0 to 4"},
      {npz("csr", {{"indptr", integers({0, 3})}}), "indptr has 2 elements"},
      {npz("csr", {{"indices", integers({0, -1, 1})}}), "indices[1] is -1"},
      {npz("csr", {{"indices", integers({0, 1, 3})}}), "indices[2] is 3"},
      {npz("csr", {{"indices", integers({0, 1, 1LL << 32})}}), "input(indices.npy): element 2 is 4294967296"},
      {npz("csr", {{"indices", reals({0, 1, 2})}}), "input(indices.npy): expected integers"},
      {npz("csr", {{"data", reals({1, 2, NAN})}}), "row 1, column 1 (from 0) is nan"},
      {npz("bsr"), "data has 1 dimensions"},
      {npz("bsr", {{"data", npy<double>("<f8", "(1, 2, 2)", {1, 2, 3, 4})}}), "do not tile 2 x 3"},
      {npz("csr").substr(0, 120), "damaged or cut short"},
  };
  for (const auto& [bytes, message] : cases) EXPECT_THAT(refusal(bytes), HasSubstr(message));
}

}  // namespace
}  // namespace warmsolve::io
