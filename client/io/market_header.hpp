#pragma once

#include <cstdint>

#include "client/io/market_text.hpp"

namespace warmsolve::io {

enum class Symmetry { general, symmetric, hermitian, skew };

/// The banner and the size line of a Matrix Market file.
struct MarketHeader {
  bool vector = false;   ///< One dimension, where a matrix has two.
  bool dense = false;    ///< The array format: values without indices.
  bool pattern = false;  ///< Indices without values; each entry is 1.
  bool complex = false;  ///< Each value is a real and an imaginary part.
  Symmetry symmetry = Symmetry::general;
  std::int64_t rows = 0;
  std::int64_t columns = 1;
  std::int64_t entries = 0;  ///< The lines of data that follow.
};

/// Where the words of a banner start in the text, or npos.
std::size_t find_banner(std::string_view text);

/// Reads the first line that is not blank. The sizes are left for read_sizes().
MarketHeader read_banner(MarketText& text);

/// Reads the size line, at which `text` stands.
void read_sizes(MarketText& text, MarketHeader& header);

}  // namespace warmsolve::io
