#include "client/io/market_header.hpp"

#include <algorithm>
#include <cctype>
#include <sstream>
#include <string>

#include "client/io/arrays.hpp"

namespace warmsolve::io {
namespace {

std::string lower_case(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return std::tolower(c); });
  return lower;
}

/// No word is valid in two places, so one that is left out (often the field) takes its usual value.
void apply_banner_word(const std::string& word, const std::string& place, MarketHeader& header) {
  if (word == "vector") {
    header.vector = true;
  } else if (word == "array") {
    header.dense = true;
  } else if (word == "pattern") {
    header.pattern = true;
  } else if (word == "complex") {
    header.complex = true;
  } else if (word == "hermitian") {
    header.symmetry = Symmetry::hermitian;
  } else if (word == "symmetric") {
    header.symmetry = Symmetry::symmetric;
  } else if (word == "skew-symmetric") {
    header.symmetry = Symmetry::skew;
  } else if (word != "matrix" && word != "coordinate" && word != "real" && word != "double" &&
             word != "integer" && word != "unsigned-integer" && word != "general") {
    throw Error(place, "unknown word {} in the banner", excerpt(word));
  }
}

std::int64_t read_size(MarketText& text, std::string_view what) {
  const std::int64_t size = text.whole_number(what);
  if (size < 0 || size > kMaxIndex) {
    throw Error(text.place(), "{} is {}, outside the range of 0 to {}", what, size, kMaxIndex);
  }
  return size;
}

std::int64_t values_in_array(const MarketHeader& header) {
  if (header.symmetry == Symmetry::general) return header.rows * header.columns;
  return header.rows * (header.symmetry == Symmetry::skew ? header.rows - 1 : header.rows + 1) / 2;
}

}  // namespace

std::size_t find_banner(std::string_view text) {
  constexpr std::string_view kMark = "%matrixmarket";
  const std::size_t mark = lower_case(text).find(kMark);
  return mark == std::string::npos ? mark : mark + kMark.size();
}

MarketHeader read_banner(MarketText& text) {
  std::string place;
  std::string_view line;
  do {
    place = text.place();
    line = text.take_line();
  } while (line.find_first_not_of(" \t") == std::string_view::npos && !text.rest().empty());

  const std::size_t mark = find_banner(line);
  if (mark == std::string::npos) {
    throw Error(
        place,
        "found {} where a banner such as \"%%MatrixMarket matrix coordinate real general\" should be; "
        "matrices are read from Matrix Market, .npz, .npy, .mat and PETSc binary files",
        excerpt(line));
  }
  MarketHeader header;
  std::istringstream words(lower_case(line.substr(mark)));
  for (std::string word; words >> word;) apply_banner_word(word, place, header);
  if (header.dense && header.pattern) throw Error(place, "an array cannot be a pattern");
  if (header.complex && header.pattern) throw Error(place, "a pattern cannot be complex");
  return header;
}

void read_sizes(MarketText& text, MarketHeader& header) {
  header.rows = read_size(text, "the number of rows");
  if (!header.vector) header.columns = read_size(text, "the number of columns");
  if (header.symmetry != Symmetry::general && header.rows != header.columns) {
    throw Error(text.place(), "the banner claims a symmetry, but {} x {} is not square", header.rows,
                header.columns);
  }
  header.entries = header.dense ? values_in_array(header) : read_size(text, "the number of entries");
  text.end_line(fmt::format("the number of rows{}{}", header.vector ? "" : ", of columns",
                            header.dense ? "" : ", of entries"));
}

}  // namespace warmsolve::io
