#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/cli/characterize/results.hpp"

// The report's contents, as plain text, before they are laid out for a terminal or a browser.
namespace warmsolve::cli::characterize {

struct Finding {
  std::string headline;
  std::string detail;
};

struct Point {
  double x = 0;  ///< Unused in a chart of rows.
  Figure y;
};

struct Series {
  std::string name;
  std::vector<Point> points;
  int colour = 0;  ///< From 0 to 2.
  bool dashed = false;
};

/// A place on the x axis.
struct Mark {
  double x = 0;
  std::string text;
};

/// Its axes are logarithmic. With no x_label it is a chart of rows, one for each series' only point.
struct Chart {
  std::string x_label;
  std::string y_label;
  std::vector<Series> series;
  bool ticks_at_points = false;  ///< On the x axis, in place of round numbers.
  std::optional<Mark> mark;
};

struct Cell {
  std::string text;
  std::string spread;
};

struct Section {
  std::string title;
  std::string method;
  Chart chart;
  std::vector<std::string> headings;
  std::vector<std::vector<Cell>> rows;
};

/// Such as "NVIDIA H200 (cuda:0)".
std::string title_of(const Machine& machine);

/// What was measured, and where, in sentences; then the results' notes.
std::vector<std::string> conditions(const Results& results);

std::vector<Finding> findings(const Results& results);
std::vector<Section> sections(const Results& results);

/// To three digits or more: 0.0123, 45.6 or 7,890.
std::string significant(double value);

}  // namespace warmsolve::cli::characterize
