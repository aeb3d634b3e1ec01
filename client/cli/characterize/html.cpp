#include <fmt/format.h>

#include "client/cli/characterize/report.hpp"
#include "client/cli/characterize/svg.hpp"

namespace warmsolve::cli::characterize {
namespace {

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --page: #fff; --card: #f3f5f8; --ink: #1b2129; --faint: #59636f; --rule: #dfe3e9;
        --c0: #0b68b8; --c1: #c8560a; --c2: #11875f; }
@media (prefers-color-scheme: dark) {
  :root { --page: #13171c; --card: #1d232b; --ink: #e5e9ee; --faint: #9ba6b2; --rule: #303843;
          --c0: #62b0f5; --c1: #f59b55; --c2: #4fd0a0; }
}
body { max-width: 840px; margin: 0 auto; padding: 36px 20px; background: var(--page); color: var(--ink);
       font: 15px/1.5 system-ui, "Liberation Sans", sans-serif; overflow-wrap: break-word; }
h1 { margin: 0; font-size: 28px; line-height: 1.2; }
h2 { margin: 40px 0 6px; font-size: 20px; }
h3 { margin: 0 0 4px; font-size: 16px; line-height: 1.3; }
p, ul { margin: 6px 0; color: var(--faint); }
ul { margin-top: 16px; padding-left: 20px; font-size: 14px; }
.findings { display: grid; grid-template-columns: repeat(auto-fit, minmax(300px, 1fr)); gap: 12px; margin-top: 24px; }
.findings div { padding: 14px 16px; border-radius: 6px; background: var(--card); }
.findings p { margin: 0; font-size: 14px; }
.wide { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; }
th, td { padding: 4px 6px; border-bottom: 1px solid var(--rule); text-align: right; white-space: nowrap; }
th:first-child, td:first-child { padding-left: 0; text-align: left; }
th[colspan] { text-align: center; }
.range { padding-left: 0; color: var(--faint); font-size: 11px; text-align: left; }
svg { display: block; min-width: 600px; margin: 16px 0; font-size: 13px; }
text { fill: var(--ink); }
.tick { fill: var(--faint); font-size: 12px; }
.value { font-weight: 600; paint-order: stroke; stroke: var(--page); stroke-width: 4; }
.grid { stroke: var(--rule); }
.guide { stroke: var(--faint); stroke-dasharray: 1 4; }
.mark { stroke: var(--ink); stroke-dasharray: 2 3; }
.axis { stroke: var(--faint); }
.c0 { color: var(--c0); } .c1 { color: var(--c1); } .c2 { color: var(--c2); }
.series, .spread { fill: none; stroke: currentColor; stroke-width: 2; }
.marker { fill: currentColor; stroke: currentColor; }
.dashed .series { stroke-dasharray: 5 4; stroke-width: 1.5; }
.dashed .marker { fill: var(--page); stroke-width: 1.5; }
</style>
)";

std::string element(std::string_view tag, std::string_view text) {
  return fmt::format("<{0}>{1}</{0}>", tag, escaped(text));
}

/// A spread has a column of its own, so that the medians line up.
std::string table_of(const Section& section) {
  const auto has_spread = [&](std::size_t k) { return !section.rows.front()[k].spread.empty(); };
  std::string html = "<table>\n<tr>";
  for (std::size_t k = 0; k < section.headings.size(); ++k)
    html += fmt::format("<th{}>{}</th>", has_spread(k) ? " colspan=\"2\"" : "", escaped(section.headings[k]));
  for (const std::vector<Cell>& row : section.rows) {
    html += "</tr>\n<tr>";
    for (std::size_t k = 0; k < row.size(); ++k) {
      html += element("td", row[k].text);
      if (has_spread(k)) html += fmt::format("<td class=\"range\">{}</td>", escaped(row[k].spread));
    }
  }
  return html + "</tr>\n</table>\n";
}

}  // namespace

std::string as_html(const Results& results) {
  const std::string title = title_of(results.machine);
  std::string html = fmt::format("{}{}\n</head>\n<body>\n{}\n{}\n<div class=\"findings\">\n", kHead,
                                 element("title", "warmsolve on " + title), element("h1", title),
                                 element("p", fmt::format("Measured by warmsolve {} on {}, in {:.0f} s",
                                                          results.version, results.date, results.seconds)));
  for (const Finding& finding : findings(results))
    html += fmt::format("<div>{}{}</div>\n", element("h3", finding.headline), element("p", finding.detail));
  html += "</div>\n<ul>\n";
  for (const std::string& line : conditions(results)) html += element("li", line) + "\n";
  html += "</ul>\n";
  for (const Section& section : sections(results)) {
    html +=
        fmt::format("{}\n{}\n<div class=\"wide\">\n{}{}</div>\n", element("h2", section.title),
                    element("p", section.method), as_svg(section.chart, section.title), table_of(section));
  }
  return html + "</body>\n</html>\n";
}

}  // namespace warmsolve::cli::characterize
