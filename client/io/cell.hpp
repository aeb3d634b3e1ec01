#pragma once

#include <complex>
#include <optional>
#include <string_view>

// How one cell of a text table spells a number.
namespace warmsolve::io {

struct CellNumber {
  std::complex<double> value;
  bool complex = false;
};

/// A real number, or a complex one as NumPy, MATLAB or a spreadsheet writes it: (1+2j), 1+2i, -2j. `mark` is
/// the decimal mark, a point or a comma. The other of the two may group thousands.
std::optional<CellNumber> parse_cell(std::string_view cell, char mark);

/// The decimal mark, if only one of the two makes a number of this cell: as of 1,5 and not of 1,500.
std::optional<char> evident_mark(std::string_view cell);

}  // namespace warmsolve::io
