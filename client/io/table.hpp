#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

// Cuts a text table into rows and cells.
namespace warmsolve::io {

/// Walks over the lines that hold more than a comment or empty cells.
class TableRows {
 public:
  explicit TableRows(std::string_view text) : rest_(text) {}

  /// False after the last.
  bool next();

  [[nodiscard]] std::string_view text() const { return text_; }
  [[nodiscard]] std::int64_t line() const { return line_; }

 private:
  std::string_view rest_;
  std::string_view text_;
  std::int64_t line_ = 0;
};

/// Replaces `cells` by the row's, without their quotes and the blanks around them. A space as the delimiter
/// stands for any run of blanks.
void split_row(std::string_view row, char delimiter, std::vector<std::string_view>& cells);

/// Whether the row starts with a word, as a title or the columns' headings do.
bool is_heading(std::string_view row);

}  // namespace warmsolve::io
