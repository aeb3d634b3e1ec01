#include "client/io/columns.hpp"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "client/io/cell.hpp"
#include "client/io/error.hpp"
#include "client/io/structure.hpp"
#include "client/io/table.hpp"
#include "client/io/text.hpp"

namespace warmsolve::io {
namespace {

constexpr std::size_t kNone = std::string_view::npos;
using Cells = std::vector<std::string_view>;

/// The text without a byte-order mark, and with ASCII for the signs and spaces of typeset numbers.
std::string plain_text(std::string text) {
  constexpr std::pair<std::string_view, std::string_view> kPlain[] = {
      {"\uFEFF", ""}, {"\u2212", "-"}, {"\u00A0", " "}, {"\u202F", " "}};
  for (const auto& [typeset, plain] : kPlain) {
    if (text.find(typeset) == kNone) continue;
    std::string replaced;
    std::size_t start = 0;
    for (std::size_t at = 0; (at = text.find(typeset, start)) != kNone; start = at + typeset.size()) {
      replaced.append(text, start, at - start).append(plain);
    }
    text = std::move(replaced.append(text, start));
  }
  return text;
}

bool has(std::string_view text, char c) {
  return text.find(c) != kNone;
}

class ColumnReader {
 public:
  ColumnReader(std::string_view text, std::string name) : name_(std::move(name)), first_(text) {
    std::optional<TableRows> top;
    TableRows before = first_;
    for (;; before = first_) {
      if (!first_.next()) throw no_numbers(top);
      if (!is_heading(first_.text())) break;
      heading_ = first_.text();
      if (!top) top = first_;
    }
    const bool commas = has(text.substr(first_.text().data() - text.data()), ',');
    delimiter_ = find_delimiter(commas);
    if (commas) mark_ = find_mark();
    if (is_spoilt_row(before)) first_ = before;
    indexed_ = find_index();
  }

  DenseBlock block() {
    // A column that the first row leaves empty is a margin, and must stay empty.
    std::vector<bool> used;
    for (const std::string_view cell : cells_of(first_)) used.push_back(!cell.empty());
    if (indexed_) used[0] = false;
    while (!used.empty() && !used.back()) used.pop_back();
    DenseBlock block{.columns = std::count(used.begin(), used.end(), true)};
    TableRows row = first_;
    do {
      const Cells& cells = cells_of(row);
      for (std::size_t k = indexed_ ? 1 : 0; k < std::max(cells.size(), used.size()); ++k) {
        const bool filled = k < cells.size() && !cells[k].empty();
        if (filled != (k < used.size() && used[k])) {
          throw Error(place(row), "column {} {}, unlike on line {}; every row needs as many numbers", k + 1,
                      filled ? "holds " + excerpt(cells[k]) : "is empty", first_.line());
        }
        if (filled) add(number(cells[k], row), block);
      }
      ++block.rows;
    } while (row.next());
    return from_rows(std::move(block));
  }

 private:
  [[nodiscard]] std::string place(const TableRows& row) const {
    return fmt::format("{}:{}", name_, row.line());
  }

  [[nodiscard]] Error no_numbers(const std::optional<TableRows>& top) const {
    if (!top) return {name_, "the file holds no values"};
    return {place(*top),
            "found {}, and no line starts with a number; vectors are read from columns of text, and from "
            "Matrix Market, .npy, .mat and PETSc binary files",
            excerpt(top->text())};
  }

  const Cells& cells_of(const TableRows& row, char delimiter = '\0') {
    split_row(row.text(), delimiter != '\0' ? delimiter : delimiter_, cells_);
    return cells_;
  }

  char find_delimiter(bool commas) {
    if (has(first_.text(), ';')) return ';';
    if (commas && commas_part_cells()) return ',';
    return tabs_part_cells() ? '\t' : ' ';
  }

  /// A table's tabs, as many in each row, can enclose empty cells. Others only line the numbers up.
  bool tabs_part_cells() {
    const Cells& cells = cells_of(first_, '\t');
    if (std::ranges::any_of(cells, [](std::string_view cell) { return has(cell, ' '); })) return false;
    const std::ptrdiff_t tabs = std::ssize(cells) - 1;
    for (TableRows row = first_; tabs > 0 && row.next();) {
      if (std::ranges::count(row.text(), '\t') != tabs) return false;
    }
    return tabs > 0;
  }

  /// 1,5 on every line is one column or two. Anything that only one of those readings allows decides.
  bool commas_part_cells() {
    if (cells_of(first_, ',').size() == 1) return false;
    bool decimal = false;
    TableRows row = first_;
    do {
      const Cells& words = cells_of(row, ' ');
      if (!std::ranges::all_of(words,
                               [](std::string_view word) { return parse_cell(word, ',').has_value(); })) {
        return !has(row.text(), '\t') || !parse_cell(words[0], '.');
      }
      const std::size_t comma = words[0].find(',');
      if (comma == 0 || words[0].ends_with(',') || has(words[0], '.')) return true;
      const std::string_view second = words[0].substr(comma + 1);
      const bool padded = second.size() > 1 && second[0] == '0' && second[1] >= '0' && second[1] <= '9';
      decimal = decimal || words.size() > 1 || comma == kNone || padded;
    } while (row.next());
    if (decimal) return false;
    if (!heading_.empty()) return has(heading_, ',');
    throw Error(
        place(first_),
        "{} may be one number with a decimal comma, or two numbers; write decimal points, or part the "
        "columns with spaces or semicolons",
        excerpt(first_.text()));
  }

  char find_mark() {
    std::string doubtful_place;
    std::string_view doubtful;
    TableRows row = first_;
    do {
      for (const std::string_view cell : cells_of(row)) {
        if (const auto mark = evident_mark(cell)) {
          mark_line_ = row.line();
          return *mark;
        }
        if (doubtful.empty() && has(cell, ',') && parse_cell(cell, ',')) {
          doubtful_place = place(row);
          doubtful = cell;
        }
      }
    } while (row.next());
    if (!doubtful.empty()) {
      throw Error(doubtful_place, "the comma in {} may mark decimals or thousands; write decimal points",
                  excerpt(doubtful));
    }
    return '.';
  }

  /// What seemed a heading is the first row of numbers if it has the shape of one, and a fraction.
  bool is_spoilt_row(const TableRows& row) {
    const std::size_t width = cells_of(first_).size();
    return cells_of(row).size() == width && std::ranges::any_of(cells_, [&](std::string_view cell) {
             return has(cell, mark_) && parse_cell(cell, mark_);
           });
  }

  /// pandas and R number the rows in a first column, to which they give no heading. pandas may head the
  /// others with numbers too.
  bool find_index() {
    const auto counts = [&](TableRows row) {
      const std::string_view start = cells_of(row)[0];
      if ((start != "0" && start != "1") || cells_.size() == 1) return false;
      for (std::int64_t count = start == "0" ? 1 : 2; row.next(); ++count) {
        if (cells_of(row)[0] != std::to_string(count)) return false;
      }
      return true;
    };
    if (TableRows second = first_; cells_of(first_)[0].empty() && second.next() && counts(second)) {
      first_ = second;
      return true;
    }
    Cells headings;
    split_row(heading_, delimiter_, headings);
    const bool unheaded = headings.size() > 1 && headings[0].empty();
    const bool short_and_quoted =
        first_.text().starts_with('"') && headings.size() + 1 == cells_of(first_).size() && !heading_.empty();
    return (unheaded || short_and_quoted) && counts(first_);
  }

  [[nodiscard]] CellNumber number(std::string_view cell, const TableRows& row) const {
    const auto parsed = parse_cell(cell, mark_);
    if (!parsed && evident_mark(cell)) {
      throw Error(place(row), "{} has another decimal mark than line {}", excerpt(cell), mark_line_);
    }
    if (!parsed) throw Error(place(row), "expected a number, found {}", excerpt(cell));
    if (!std::isfinite(parsed->value.real()) || !std::isfinite(parsed->value.imag())) {
      throw Error(place(row), "the value {} is not finite", excerpt(cell));
    }
    return *parsed;
  }

  static void add(const CellNumber& number, DenseBlock& block) {
    block.values.push_back(number.value.real());
    if (!number.complex && block.imaginary.empty()) return;
    block.imaginary.resize(block.values.size());
    block.imaginary.back() = number.value.imag();
  }

  std::string name_;
  TableRows first_;           ///< The first row of numbers.
  std::string_view heading_;  ///< The row before it, if any.
  char delimiter_ = ' ';
  char mark_ = '.';
  std::int64_t mark_line_ = 0;  ///< Where the mark showed.
  bool indexed_ = false;
  Cells cells_;
};

}  // namespace

DenseBlock read_columns(Source& source) {
  const std::string text = plain_text(source.read_rest());
  return ColumnReader(text, source.name()).block();
}

}  // namespace warmsolve::io
