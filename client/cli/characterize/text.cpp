#include <fmt/format.h>

#include <sstream>

#include "client/cli/characterize/document.hpp"
#include "client/cli/characterize/report.hpp"
#include "client/cli/layout.hpp"

namespace warmsolve::cli::characterize {
namespace {

constexpr std::size_t kWidth = 100;

/// Indented lines that break between words.
std::string paragraph(const std::string& text) {
  std::istringstream words(printable(text));
  std::string lines;
  std::string line = " ";
  for (std::string word; words >> word; line += " " + word) {
    if (line.size() + word.size() < kWidth || line == " ") continue;
    lines += line + "\n";
    line.assign(1, ' ');
  }
  return lines + line + "\n";
}

std::string table_of(const Section& section) {
  std::string alignment(section.headings.size(), '>');
  if (section.headings.front().empty()) alignment.front() = '<';
  Table table(alignment);
  table.add(section.headings);
  for (const std::vector<Cell>& row : section.rows) {
    std::vector<std::string> cells;
    cells.reserve(row.size());
    for (const Cell& cell : row)
      cells.push_back(cell.spread.empty() ? cell.text : fmt::format("{} ({})", cell.text, cell.spread));
    table.add(cells);
  }
  return table.text();
}

}  // namespace

std::string as_text(const Results& results) {
  std::string text =
      fmt::format("{}, measured in {:.0f} s\n", printable(title_of(results.machine)), results.seconds);
  for (const std::string& line : conditions(results)) text += paragraph(line);
  for (const Section& section : sections(results))
    text += fmt::format("\n{}\n{}\n{}", section.title, paragraph(section.method), table_of(section));
  // Last, where a terminal leaves them in view.
  for (const Finding& finding : findings(results))
    text += fmt::format("\n{}\n{}", finding.headline, paragraph(finding.detail));
  return text;
}

}  // namespace warmsolve::cli::characterize
