#include <algorithm>

#include "tests/io/fixture.hpp"

namespace warmsolve::io {
namespace {

using ::testing::HasSubstr;
using Market = Reading;

std::string file(std::string_view kind, std::string_view body) {
  return fmt::format("%%MatrixMarket matrix {}\n{}", kind, body);
}

std::string general(std::string_view body) {
  return file("coordinate real general", body);
}

TEST_F(Market, KeepsEntriesUnsortedAndRepeated) {
  EXPECT_EQ(system(general("2 3 3\n2 3 1.5\n1 1 -2\n2 3 0.5\n")).matrix,
            (SparseMatrix{Layout::coo, 2, 3, {1, 0, 1}, {2, 0, 2}, {1.5, -2, 0.5}}));
}

TEST_F(Market, MirrorsEitherTriangle) {
  for (const char* body : {"2 2 2\n1 1 4\n2 1 3\n", "2 2 2\n1 1 4\n1 2 3\n"}) {
    EXPECT_EQ(matrix(file("coordinate real symmetric", body)), (Rows{{4, 3}, {3, 0}}));
    EXPECT_EQ(matrix(file("coordinate integer hermitian", body)), (Rows{{4, 3}, {3, 0}}));
  }
  EXPECT_EQ(matrix(file("coordinate real skew-symmetric", "2 2 1\n2 1 3\n")), (Rows{{0, -3}, {3, 0}}));
  EXPECT_EQ(matrix(file("coordinate pattern symmetric", "2 2 1\n2 1\n")), (Rows{{0, 1}, {1, 0}}));
}

TEST_F(Market, TakesAStoredDiagonalAsWritten) {
  EXPECT_EQ(matrix(file("coordinate real skew-symmetric", "2 2 2\n2 1 3\n2 2 5\n")), (Rows{{0, -3}, {3, 5}}));
}

TEST_F(Market, ReadsArraysColumnByColumn) {
  EXPECT_EQ(block(file("array real general", "3 2\n1\n2\n3\n4\n5\n6\n")), (Rows{{1, 4}, {2, 5}, {3, 6}}));
  EXPECT_EQ(matrix(file("array real symmetric", "3 3\n1\n2\n3\n4\n5\n6\n")),
            (Rows{{1, 2, 3}, {2, 4, 5}, {3, 5, 6}}));
  EXPECT_EQ(matrix(file("array real skew-symmetric", "3 3\n1\n2\n3\n")),
            (Rows{{0, -1, -2}, {1, 0, -3}, {2, 3, 0}}));
}

TEST_F(Market, MirrorsComplexEntriesAsTheBannerSays) {
  const auto expect = [&](const std::string& symmetry, const Rows& real, const Rows& imaginary_parts) {
    const bool skew = symmetry == "skew-symmetric";
    for (const std::string& text :
         {file("coordinate complex " + symmetry, "2 2 1\n2 1 3 5\n"),
          file("array complex " + symmetry, skew ? "2 2\n3 5\n" : "2 2\n0 0\n3 5\n0 0\n")}) {
      EXPECT_EQ(matrix(text), real) << text;
      EXPECT_EQ(imaginary(text), imaginary_parts) << text;
    }
  };
  expect("symmetric", {{0, 3}, {3, 0}}, {{0, 5}, {5, 0}});
  expect("hermitian", {{0, 3}, {3, 0}}, {{0, -5}, {5, 0}});
  expect("skew-symmetric", {{0, -3}, {3, 0}}, {{0, -5}, {5, 0}});
  EXPECT_EQ(imaginary(file("coordinate complex hermitian", "2 2 1\n1 2 3 5\n")), (Rows{{0, 5}, {-5, 0}}));
  EXPECT_EQ(imaginary(file("array complex hermitian", "1 1\n3 1e-20\n")), (Rows{{1e-20}}));
  EXPECT_EQ(imaginary(file("array complex general", "2 1\n0 1\n0 -2D0\n")), (Rows{{1}, {-2}}));
}

TEST_F(Market, ReadsVectorObjects) {
  EXPECT_EQ(block("%%MatrixMarket vector array real general\n2\n7\n8\n"), (Rows{{7}, {8}}));
  EXPECT_EQ(block("%%MatrixMarket vector coordinate real general\n3 1\n2 5\n"), (Rows{{0}, {5}, {0}}));
}

TEST_F(Market, UntidySpellingsGiveTheSameMatrix) {
  for (const std::string& text : std::vector<std::string>{
           "%%MatrixMarket matrix coordinate real general\r\n%\r\n2 2 2\r\n1 1 0.5\r\n2 2 -20\r\n",
           "%%MatrixMarket matrix coordinate real general\r2 2 2\r1 1 0.5\r2 2 -20\r",
           "\xEF\xBB\xBF%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 0.5\n2 2 -20",
           ("\n  %MatrixMarket  MATRIX Coordinate DOUBLE General \n\n % note\n"
            " 2\t2  2 \n\n1 1 .5\n2 2 -20.\n\n"),
           utf16(general("2 2 2\r\n1 1 0.5\r\n2 2 -20\r\n")),
           file("coordinate general", "2 2 2\n1 1 +5.0D-01\n2 2 -2d1\n"),
           general("2 2 2\n1.0e+00 1.0e+00 5e-1 % first\n% caf\xE9\n+2 2 -2E+001\n"),
           general("2 2 3\n1 1 0.5\n2 2 -20\n1 2 1e-999\n"),
       }) {
    EXPECT_EQ(matrix(text), (Rows{{0.5, 0}, {0, -20}})) << text;
  }
}

TEST_F(Market, ErrorsGiveTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "input: the file is empty"},
      {"2 2 1\n1 1 1\n", "input:1: found \"2 2 1\" where a banner"},
      {file("coordinate real symetric", "1 1 0\n"), "input:1: unknown word \"symetric\""},
      {file("coordinate complex general", "1 1 1\n1 1 2\n"),
       "input:3: the line ends where an imaginary part"},
      {file("coordinate complex general", "1 1 1\n1 1 2 nan\n"), "input:3: the value \"nan\" is not finite"},
      {file("array complex general", "1 1\n1 2 3\n"), "input:3: unexpected \"3\""},
      {file("coordinate complex pattern", "1 1 0\n"), "input:1: a pattern cannot be complex"},
      {file("array pattern general", "1 1\n"), "input:1: an array cannot be a pattern"},
      {general("% only this\n"), "input:3: the file ends before the line that gives the sizes"},
      {general("2 2\n"), "input:2: the line ends where the number of entries should be"},
      {general("2 -2 0\n"), "input:2: the number of columns is -2"},
      {general("2 2 2\n1 1 1\n"), "input:3: the file ends after 1 of the 2 entries"},
      {general("2 2 1\n1 1 1\n\n2 2 1\n"), "input:5: the file goes on after the 1 entries"},
      {general("2 2 1\n0 1 1\n"),
       "input:3: a row index of 0 is outside the range of 1 to 2; Matrix Market counts"},
      {general("2 2 1\n1 3 1\n"), "input:3: a column index of 3 is outside"},
      {general("2 2 1\n1 1.5 1\n"), "input:3: expected a column index, found \"1.5\""},
      {general("2 2 1\n1 99999999999999999999 1\n"), "input:3: expected a column index"},
      {general("2 2 2\n1 1\n2 2 1\n"), "input:3: the line ends where a value should be"},
      {general("2 2 1\n1 1 1 0\n"), "input:3: unexpected \"0\""},
      {general("2 2 1\n1 1 1,5\n"), "input:3: expected a value, found \"1,5\"; write numbers with a decimal"},
      {general("2 2 1\n1 1 1.0-100\n"), "input:3: expected a value"},
      {general("2 2 1\n1 1 \x1b[2J\n"), "input:3: expected a value, found \"\\x1b[2J\""},
      {general("2 2 1\r\n1 1 nan\r\n"), "input:3: the value \"nan\" is not finite"},
      {general("2 2 1\n1 1 -Inf\n"), "input:3: the value \"-Inf\" is not finite"},
      {general("2 2 1\n1 1 1e999\n"), "input:3: the value \"1e999\" is not finite"},
      {file("coordinate pattern general", "2 2 1\n1 1 5\n"), "input:3: unexpected \"5\""},
      {file("array real general", "2 2\n1 2\n3 4\n"), "input:3: unexpected \"2\""},
      {file("coordinate real symmetric", "2 3 0\n"), "input:2: the banner claims a symmetry, but 2 x 3"},
      {file("coordinate real symmetric", "2 2 2\n2 1 1\n1 2 1\n"),
       "input:4: the banner claims a symmetry, but entries"},
      {std::string("\0\1\2", 3), "input: this is neither text nor"},
      {"\xFF\xFE%", "input: this is not valid UTF-16"},
      {std::string(3 << 20, 'x'), "input: a line is longer than"},
  };
  for (const auto& [text, message] : cases) EXPECT_THAT(refusal(text), HasSubstr(message));
}

TEST_F(Market, AFalseHeaderCostsNoMemory) {
  const auto peak_kib = [] {
    const std::string status = testing::contents_of("/proc/self/status");
    return std::stoll(status.substr(status.find("VmPeak:") + 7));
  };
  const auto before = peak_kib();
  EXPECT_THAT(refusal(general("9 9 2147483653\n")),
              HasSubstr("input:2: the number of entries is 2147483653"));
  EXPECT_THAT(refusal(general("9 9 2000000000\n1 1 1\n")), HasSubstr("ends after 1 of the 2000000000"));
  EXPECT_THAT(refusal(file("array real general", "2000000000 2000000000\n1\n")),
              HasSubstr("ends after 1 of"));
  EXPECT_THAT(refusal_of([&] { block(general("50000 50000 0\n")); }), HasSubstr("vectors were expected"));
  EXPECT_LT(peak_kib() - before, 1 << 20);
}

/// Several megabytes, so that lines and their ends straddle the pieces that threads parse.
TEST_F(Market, LongFilesKeepTheirOrderAndTheirLineNumbers) {
  constexpr int kEntries = 400000;
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    std::string body;
    for (int k = 0; k < kEntries; ++k) body += fmt::format("2 1 {}{}", k, end);
    const auto with = [&](int declared, const char* last_line) {
      return file("coordinate real symmetric", fmt::format("2 2 {}\n{}{}", declared, body, last_line));
    };
    const std::vector<double> values = system(with(kEntries, "")).matrix.values;
    ASSERT_EQ(values.size(), 2 * kEntries);
    EXPECT_TRUE(std::ranges::is_sorted(values));
    EXPECT_THAT(refusal(with(kEntries + 1, "2 1 x")), HasSubstr("input:400003: expected a value"));
    EXPECT_THAT(refusal(with(kEntries + 1, "1 2 1")), HasSubstr("input:400003: the banner claims"));
    EXPECT_THAT(refusal(with(300000, "")), HasSubstr("input:300003: the file goes on"));
  }
}

TEST_F(Market, LineEndsAndTrianglesAreTrackedAcrossPieces) {
  std::string blank_lines;
  for (int k = 0; k < 1 << 20; ++k) blank_lines += "\r\n";
  // With one of the two indents, a piece ends between a CR and its LF.
  for (const char* indent : {"", " "}) {
    const std::string body = fmt::format("{}{}2 2 2\n2 1 1\n{}1 2 1\n", indent, blank_lines, blank_lines);
    EXPECT_THAT(refusal(file("coordinate real symmetric", body)),
                HasSubstr("input:2097156: the banner claims"));
  }
}

TEST_F(Market, ReadsCompressedFilesAndRefusesCutOnes) {
  std::string body = "1 1 5000\n";
  for (int k = 1; k <= 5000; ++k) body += fmt::format("1 1 {}\n", k);
  for (const int filter :
       {ARCHIVE_FILTER_GZIP, ARCHIVE_FILTER_BZIP2, ARCHIVE_FILTER_XZ, ARCHIVE_FILTER_ZSTD}) {
    const std::string bytes = packed(ARCHIVE_FORMAT_RAW, filter, {{"a.mtx", general(body)}});
    EXPECT_EQ(matrix(bytes), (Rows{{5000 * 5001 / 2.0}})) << filter;
    EXPECT_THAT(refusal(bytes.substr(0, bytes.size() / 2)), HasSubstr("input: the file is damaged"))
        << filter;
  }
}

TEST_F(Market, RefusesAGzipWhoseChecksumIsWrongOrMissing) {
  // The longer file is read in several blocks.
  for (const std::size_t blank_lines : {0, 3'000'000}) {
    const Members members{{"a/a.mtx", general("1 1 1\n1 1 3\n" + std::string(blank_lines, '\n'))}};
    // Zeros after a tar's end mark put the checksum well beyond the last member.
    const std::string tar = packed(ARCHIVE_FORMAT_TAR_USTAR, ARCHIVE_FILTER_NONE, members);
    for (const std::string& contents : {members[0].second, tar + std::string(1 << 20, '\0')}) {
      std::string bytes = packed(ARCHIVE_FORMAT_RAW, ARCHIVE_FILTER_GZIP, {{"a", contents}});
      ASSERT_EQ(matrix(bytes), (Rows{{3}}));
      const std::size_t checksum = bytes.size() - 8;
      EXPECT_THAT(refusal(bytes.substr(0, checksum)), HasSubstr("damaged or cut short"));
      bytes[checksum] ^= 1;
      EXPECT_THAT(refusal(bytes), HasSubstr("damaged or cut short (incorrect data check)"));
    }
  }
}

TEST_F(Market, RefusesATarWhoseRightHandSideHasADamagedHeader) {
  std::string bytes =
      packed(ARCHIVE_FORMAT_TAR_USTAR, ARCHIVE_FILTER_NONE,
             {{"a/a.mtx", general("1 1 1\n1 1 3\n")}, {"a/a_b.mtx", file("array real general", "1 1\n6\n")}});
  bytes[bytes.find("a_b.mtx")] = 'x';
  EXPECT_THAT(refusal(bytes), HasSubstr("damaged"));
}

TEST_F(Market, ASuiteSparseArchiveGivesItsMatrixAndRightHandSide) {
  const auto tar = [](const Members& members) {
    return packed(ARCHIVE_FORMAT_TAR_USTAR, ARCHIVE_FILTER_GZIP, members);
  };
  const SystemFile read = system(tar({{"a_b/a_b_b.mtx", file("array real general", "1 1\n6\n")},
                                      {"a_b/a_b_coord.mtx", "not read"},
                                      {"a_b/a_b.mtx", general("1 1 1\n1 1 3\n")}}));
  EXPECT_EQ(rows_of(read.matrix), (Rows{{3}}));
  EXPECT_EQ(read.rhs, (DenseBlock{1, 1, {6}}));
  EXPECT_THAT(refusal(tar({{"a/a.mtx", general("1 1 1\n1 1 x\n")}})),
              HasSubstr("input(a/a.mtx):3: expected"));
  EXPECT_THAT(refusal(tar({{"a/b.mtx", general("1 1 0\n")}})), HasSubstr("holds no NAME/NAME.mtx"));
  EXPECT_THAT(refusal(tar({{"a/a.mtx", general("1 1 0\n")}, {"b/b.mtx", general("1 1 0\n")}})),
              HasSubstr("input(b/b.mtx): the archive holds a second matrix"));
}

TEST(Paths, WhatIsNoFileIsNamed) {
  const testing::ScratchFolder folder;
  EXPECT_THAT(refusal_of([&] { read_system(folder / "absent.mtx"); }), HasSubstr("absent.mtx: No such file"));
  EXPECT_THAT(refusal_of([&] { read_block(folder.path()); }), HasSubstr("is a folder"));
}

}  // namespace
}  // namespace warmsolve::io
