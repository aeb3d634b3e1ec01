#include "client/io/table.hpp"

#include <algorithm>
#include <array>

#include "client/io/cell.hpp"
#include "client/io/text.hpp"

namespace warmsolve::io {
namespace {

constexpr std::size_t kNone = std::string_view::npos;
constexpr std::string_view kFiller = " \t,;\"\x1a";  // DOS ends a file with the last.

/// What a spreadsheet saves for a formula that failed. It is no comment.
bool is_failure(std::string_view text) {
  constexpr std::array<std::string_view, 7> kFailures{"#N/A",  "#DIV/0!", "#VALUE!", "#REF!",
                                                      "#NUM!", "#NAME?",  "#NULL!"};
  return std::ranges::any_of(kFailures, [&](std::string_view word) { return text.starts_with(word); });
}

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

/// A percent sign against a number is not a comment either.
std::string_view without_comment(std::string_view line) {
  for (std::size_t at = 0; at < line.size(); ++at) {
    const bool starts = line[at] == '#' ? !is_failure(line.substr(at))
                                        : line[at] == '%' && trimmed(line.substr(0, at)).empty();
    if (starts) return line.substr(0, at);
    if (line[at] == '%') break;
  }
  return line;
}

}  // namespace

bool TableRows::next() {
  while (!rest_.empty()) {
    ++line_;
    text_ = without_comment(take_line(rest_));
    if (text_.find_first_not_of(kFiller) != kNone) return true;
  }
  return false;
}

void split_row(std::string_view row, char delimiter, std::vector<std::string_view>& cells) {
  cells.clear();
  bool quoted = false;
  for (std::size_t start = 0, at = 0; at <= row.size(); ++at) {
    if (at < row.size()) {
      if (row[at] == '"') quoted = !quoted;
      if (quoted || (delimiter == ' ' ? !is_blank(row[at]) : row[at] != delimiter)) continue;
    }
    const std::string_view cell = trimmed(row.substr(start, at - start));
    start = at + 1;
    if (cell.size() >= 2 && cell.front() == '"' && cell.back() == '"') {
      cells.push_back(trimmed(cell.substr(1, cell.size() - 2)));
    } else if (delimiter != ' ' || !cell.empty()) {
      cells.push_back(cell);
    }
  }
}

bool is_heading(std::string_view row) {
  row.remove_prefix(std::min(row.size(), row.find_first_not_of(kFiller)));
  const std::string_view word = row.substr(0, row.find_first_of(kFiller));
  const std::size_t digit = word.find_first_not_of("+-.(");
  const bool numeric = digit != kNone && word[digit] >= '0' && word[digit] <= '9';
  constexpr std::array<std::string_view, 7> kMissing{"NA", "N/A", "n/a", "None", "NULL", "null", "-"};
  const bool missing = std::ranges::count(kMissing, word) > 0;
  return !numeric && !missing && !is_failure(word) && !parse_cell(word, '.');
}

}  // namespace warmsolve::io
