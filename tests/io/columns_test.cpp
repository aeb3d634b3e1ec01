#include "tests/io/fixture.hpp"

namespace warmsolve::io {
namespace {

using ::testing::HasSubstr;
using Columns = Reading;

TEST_F(Columns, OneColumnIsTheSameInEverySpelling) {
  for (const std::string& text : std::vector<std::string>{
           "1.500000000000000000e+00\n-2.000000000000000000e+00\n",
           "# a comment, with 3 commas,,\n% another\n  +1.5D0  # here too\n\n\t-2.\t",
           "\uFEFF1.5\r\n-2\r\n\x1a",
           "Loads of run 7\r\rb\r1.5\r\u22122\u00A0\r",
           utf16("b\r\n1.5\r\n-2\r\n"),
           "1,5\n-2\n",
           "1,50\n-2,00\n",
           "b\n1,5\n-2,0\n",
           "\"1,5\"\n\"-2\"\n",
           "1.5,\n-2,\n",
           "1.5;\n-2;\n",
           ",b\n0,1.5\n1,-2\n",
           ",0\n0,1.5\n1,-2\n",
           "\t0\n0\t1.5\n1\t-2\n",
           "\"\",\"x\"\n\"1\",1.5\n\"2\",-2\n",
           "\"x\"\n\"1\" 1.5\n\"2\" -2\n",
       }) {
    EXPECT_EQ(block(text), (Rows{{1.5}, {-2}})) << text;
  }
}

TEST_F(Columns, TwoColumnsAreTheSameInEverySpelling) {
  for (const char* text : {
           "1.5 2\n-3 4000\n",
           "  1.5\t 2\n-3 \t\t4e3\n",
           "1.5\t\t2\n-3\t4000\n",
           "1.5,2\n-3,4000\n",
           "1.5, 2\n-3, 4000\n",
           "1.5,\t2\n-3,\t4000\n",
           "sep=;\r\nfirst;second\r\n1,5;2\r\n;\r\n-3;4000\r\n",
           "1,5;2\n-3;4.000\n",
           "1,5\t2,0\n-3,0\t4000,0\n",
           "1,5 2\n-3 4000\n",
           "Title,,\n,,\n,a,b\n,1.5,2\n,-3,4000\n,,\n",
           "\"1.5\",\"2\"\n\"-3\",\"4,000.00\"\n",
           "1.5\t2\n-3\t4,000.00\n",
           ",0,1\n0,1.5,2\n1,-3,4000\n",
       }) {
    EXPECT_EQ(block(text), (Rows{{1.5, 2}, {-3, 4000}})) << text;
  }
}

TEST_F(Columns, CommasPartWholeNumbersWhereNothingElseFits) {
  EXPECT_EQ(block("1,2\n3,-4\n"), (Rows{{1, 2}, {3, -4}}));
  EXPECT_EQ(block("1,2\n3.5,4\n"), (Rows{{1, 2}, {3.5, 4}}));
  EXPECT_EQ(block("1, 2\n3, 4\n"), (Rows{{1, 2}, {3, 4}}));
  EXPECT_EQ(block("a,b\n0,2\n1,4\n"), (Rows{{0, 2}, {1, 4}}));
  EXPECT_EQ(block("1,2,3\n"), (Rows{{1, 2, 3}}));
  EXPECT_EQ(block("1e+00,0e+00\n"), (Rows{{1, 0}}));
}

TEST_F(Columns, ReadsComplexNumbers) {
  for (const char* text : {" (1.0e+00+0.0e+00j)\n (2.5e+00-1.0e+00j)\n (0.0e+00+3.0e-01j)\n",
                           "1\n(2.5+-1j)\n0.3j\n", "1\n2.5-i\n3E-1i\n", "1\n2,5-1i\n0,3i\n"}) {
    EXPECT_EQ(read_block(saved(text)), (DenseBlock{3, 1, {1, 2.5, 0}, {0, -1, 0.3}})) << text;
  }
}

TEST_F(Columns, ErrorsGiveTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"# nothing\n", "input: the file holds no values"},
      {"\nu,1\nv,2\n", "input:2: found \"u,1\", and no line starts with a number"},
      {"1,5\n2,25\n", "input:1: \"1,5\" may be one number with a decimal comma, or two numbers"},
      {"7;8\n1,500;2\n", "input:2: the comma in \"1,500\" may mark decimals or thousands"},
      {"1,5;2\n3.25;4\n", "input:2: \"3.25\" has another decimal mark than line 1"},
      {"1.5\n2,5\n", "input:2: \"2,5\" has another decimal mark than line 1"},
      {"3 1\n1\n2\n3\n", "input:2: column 2 is empty, unlike on line 1"},
      {"1\n2 3\n", "input:2: column 2 holds \"3\", unlike on line 1"},
      {"1\t2\t3\n4\t\t6\n", "input:2: column 2 is empty"},
      {"1.5,,3\n4,5,\n", "input:2: column 2 holds \"5\""},
      {"1\r\n2\r\ntotal\r\n", "input:3: expected a number, found \"total\""},
      {"1.2.3\n4\n", "input:1: expected a number, found \"1.2.3\""},
      {"#DIV/0!\n4\n", "input:1: expected a number, found \"#DIV/0!\""},
      {"b\nn/a\n4\n", "input:2: expected a number, found \"n/a\""},
      {"a,b\nca. 3,2.5\n4,5.5\n", "input:2: expected a number, found \"ca. 3\""},
      {"1\n5%\n", "input:2: expected a number, found \"5%\""},
      {"1\n(5)\n", "input:2: expected a number, found \"(5)\""},
      {"nan\n1\n", "input:1: the value \"nan\" is not finite"},
      {"1\n1+infj\n", "input:2: the value \"1+infj\" is not finite"},
  };
  for (const auto& bad : cases) {
    EXPECT_THAT(refusal_of([&] { block(bad.first); }), HasSubstr(bad.second));
  }
}

/// Were the margin checked on every row, this would take hours.
TEST_F(Columns, AWideMarginIsPassedOnce) {
  std::string text = "1" + std::string(2'000'000, ';');
  for (int row = 0; row < 200'000; ++row) text += "\n2";
  EXPECT_EQ(read_block(saved(text)).rows, 200'001);
}

TEST_F(Columns, AreNoMatrix) {
  EXPECT_THAT(refusal("1 0\n0 1\n"), HasSubstr("input:1: found \"1 0\" where a banner"));
}

}  // namespace
}  // namespace warmsolve::io
