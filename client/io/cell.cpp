#include "client/io/cell.hpp"

#include <algorithm>
#include <string>

#include "client/io/text.hpp"

namespace warmsolve::io {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

/// Whether the digits stand in groups, as in -12,345,678.
bool is_grouped(std::string_view whole, char separator) {
  if (whole.starts_with('-') || whole.starts_with('+')) whole.remove_prefix(1);
  if (whole.size() % 4 == 0 || whole.starts_with('0')) return false;
  for (std::size_t left = whole.size(); const char c : whole) {
    if (left-- % 4 == 0 ? c != separator : c < '0' || c > '9') return false;
  }
  return true;
}

std::optional<double> parse_part(std::string_view part, char mark) {
  const char separator = mark == '.' ? ',' : '.';
  if (mark == '.' && part.find(',') == kNone) return parse_real(part);
  if (const std::size_t last = part.rfind(separator); last != kNone) {
    const std::size_t fraction = part.find(mark);
    if (last > fraction || !is_grouped(part.substr(0, fraction), separator)) return std::nullopt;
  }
  std::string usual(part);
  std::erase(usual, separator);
  std::ranges::replace(usual, mark, '.');
  return parse_real(usual);
}

/// Where the imaginary part starts: at the last sign that is not an exponent's.
std::size_t imaginary_start(std::string_view parts) {
  std::size_t sign = parts.find_last_of("+-");
  if (sign != kNone && sign > 0 && (parts[sign - 1] == 'e' || parts[sign - 1] == 'E')) {
    sign = parts.find_last_of("+-", sign - 1);
  }
  return sign == kNone ? 0 : sign;
}

}  // namespace

std::optional<CellNumber> parse_cell(std::string_view cell, char mark) {
  if (const auto real = parse_part(cell, mark)) return CellNumber{*real};
  if (cell.starts_with('(') && cell.ends_with(')')) cell = cell.substr(1, cell.size() - 2);
  if (!cell.ends_with('j') && !cell.ends_with('i')) return std::nullopt;
  cell.remove_suffix(1);
  std::string_view first = cell.substr(0, imaginary_start(cell));
  const std::string_view second = cell.substr(first.size());
  if (first.ends_with('+') && second.starts_with('-')) first.remove_suffix(1);  // NumPy once wrote 1+-2j.
  const auto real = first.empty() ? std::optional(0.0) : parse_part(first, mark);
  // A spreadsheet writes 3+i.
  const auto imaginary =
      second == "+" || second == "-" ? std::optional(second == "+" ? 1.0 : -1.0) : parse_part(second, mark);
  if (!real || !imaginary) return std::nullopt;
  return CellNumber{{*real, *imaginary}, true};
}

std::optional<char> evident_mark(std::string_view cell) {
  const bool by_point = parse_cell(cell, '.').has_value();
  if (by_point == parse_cell(cell, ',').has_value()) return std::nullopt;
  return by_point ? '.' : ',';
}

}  // namespace warmsolve::io
