#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Numbers, names and tables as people read them.
namespace warmsolve::cli {

/// The text with its control characters escaped, so that a name cannot act on a terminal.
std::string printable(std::string_view text);

/// 1234567 is "1,234,567".
std::string grouped(std::int64_t number);

/// "1 row" or "2,000 rows".
std::string counted(std::int64_t number, std::string_view one, std::string_view many);

/// Such as "78.1 KiB".
std::string byte_size(std::int64_t bytes);

/// Such as "0.412 ms", "3.20 s" or "1.5 h".
std::string duration(double milliseconds);

/// Indented columns, each as wide as its widest cell. Cells are made printable.
class Table {
 public:
  /// One letter a column: '<' aligns it left, and '>' right.
  explicit Table(std::string_view alignments) : alignments_(alignments) {}

  void add(std::vector<std::string> cells);
  [[nodiscard]] std::string text() const;

 private:
  std::string alignments_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace warmsolve::cli
