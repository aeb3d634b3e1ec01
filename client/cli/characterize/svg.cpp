#include "client/cli/characterize/svg.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "client/cli/layout.hpp"

namespace warmsolve::cli::characterize {
namespace {

constexpr double kWidth = 840;
constexpr double kRight = kWidth - 40;
constexpr double kAxisRoom = 50;  ///< Below the plot, for its ticks and label.
/// A logarithmic axis has no place for a time that the clock could not tell from 0.
constexpr double kSmallest = 1e-6;

/// A logarithmic axis over some values, with a margin at both ends.
class Scale {
 public:
  Scale(const std::vector<double>& values, double from, double to) : from_(from), to_(to) {
    const auto [least, greatest] = std::ranges::minmax(values);
    const double margin =
        std::max(0.05 * (log(greatest) - log(least)), 0.35 - (log(greatest) - log(least)) / 2);
    low_ = log(least) - margin;
    high_ = log(greatest) + margin;
  }

  double operator()(double value) const {
    return from_ + (to_ - from_) * (log(value) - low_) / (high_ - low_);
  }

  /// Powers of ten, and on a short axis 2 and 5 times them.
  [[nodiscard]] std::vector<double> ticks() const {
    std::vector<double> all;
    for (auto power = static_cast<int>(std::floor(low_)); power <= high_; ++power) {
      for (const double step : {1.0, 2.0, 5.0}) {
        const double tick = step * std::pow(10.0, power);
        if (log(tick) >= low_ && log(tick) <= high_ && (step == 1 || high_ - low_ < 3.2)) all.push_back(tick);
      }
    }
    return all;
  }

 private:
  static double log(double value) { return std::log10(std::max(value, kSmallest)); }

  double from_;
  double to_;
  double low_;
  double high_;
};

std::string tick_text(double value) {
  return value >= 1 ? grouped(std::llround(value)) : fmt::format("{:g}", value);
}

std::string line(std::string_view style, double x1, double y1, double x2, double y2) {
  return fmt::format(R"(<path class="{}" d="M{:.1f} {:.1f}L{:.1f} {:.1f}"/>)", style, x1, y1, x2, y2);
}

std::string label(std::string_view style, std::string_view anchor, double x, double y,
                  std::string_view text) {
  return fmt::format(R"(<text class="{}" text-anchor="{}" x="{:.1f}" y="{:.1f}" dy="0.35em">{}</text>)",
                     style, anchor, x, y, escaped(text));
}

/// Shapes differ too, for readers who cannot tell the colours apart.
std::string marker(const Series& series, double x, double y) {
  constexpr std::array kShapes{"m-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0", "m-4-4h8v8h-8z",
                               "m0-5.5l5 9h-10z"};
  return fmt::format(R"(<path class="marker" d="M{:.1f} {:.1f}{}"/>)", x, y, kShapes.at(series.colour));
}

std::string group(const Series& series, const std::string& contents) {
  return fmt::format("<g class=\"c{}{}\">{}</g>\n", series.colour, series.dashed ? " dashed" : "", contents);
}

std::vector<double> extremes(const Chart& chart) {
  std::vector<double> values;
  for (const Series& series : chart.series) {
    for (const Point& point : series.points) values.insert(values.end(), {point.y.least, point.y.greatest});
  }
  return values;
}

struct Drawing {
  std::string elements;
  double height;
};

std::string x_axis(const Scale& x, const std::vector<double>& ticks, std::string_view name, double left,
                   double top, double bottom) {
  std::string svg;
  for (const double tick : ticks)
    svg += line("grid", x(tick), top, x(tick), bottom) +
           label("tick", "middle", x(tick), bottom + 14, tick_text(tick));
  return svg + line("axis", left, bottom, kRight, bottom) +
         label("label", "middle", (left + kRight) / 2, bottom + 38, name) + "\n";
}

Drawing draw_rows(const Chart& chart) {
  constexpr double kLeft = 230;
  constexpr double kRowHeight = 30;
  const double bottom = kRowHeight * static_cast<double>(chart.series.size()) + 8;
  const Scale x(extremes(chart), kLeft, kRight);
  std::string svg = x_axis(x, x.ticks(), chart.y_label + ", log scale", kLeft, 0, bottom);
  double y = 4 + kRowHeight / 2;
  for (const Series& series : chart.series) {
    const Figure& figure = series.points.front().y;
    svg += label("label", "end", kLeft - 12, y, series.name) + line("guide", kLeft, y, x(figure.least), y) +
           group(series, line("spread", x(figure.least), y, x(figure.greatest), y) +
                             marker(series, x(figure.median), y)) +
           label("value", "start", x(figure.greatest) + 11, y, significant(figure.median));
    y += kRowHeight;
  }
  return {svg, bottom + kAxisRoom};
}

Drawing draw_lines(const Chart& chart) {
  constexpr double kLeft = 78;
  constexpr double kTop = 36;
  constexpr double kBottom = 330;
  constexpr double kKeyWidth = 150;
  std::vector<double> places;
  for (const Series& series : chart.series) {
    for (const Point& point : series.points) {
      if (std::ranges::count(places, point.x) == 0) places.push_back(point.x);
    }
  }
  const Scale x(places, kLeft, kRight);
  const Scale y(extremes(chart), kBottom, kTop);
  std::string svg;
  for (const double tick : y.ticks())
    svg += line("grid", kLeft, y(tick), kRight, y(tick)) +
           label("tick", "end", kLeft - 8, y(tick), tick_text(tick));
  svg += fmt::format(R"svg(<g transform="translate(10 {}) rotate(-90)">{}</g>)svg", (kTop + kBottom) / 2,
                     label("label", "middle", 0, 0, chart.y_label + ", log scale"));
  svg +=
      line("axis", kLeft, kTop, kLeft, kBottom) + x_axis(x, chart.ticks_at_points ? places : x.ticks(),
                                                         chart.x_label + ", log scale", kLeft, kTop, kBottom);
  if (chart.mark) {
    const double at = x(chart.mark->x);
    const bool on_left = at > kWidth / 2;
    svg += line("mark", at, kTop, at, kBottom) +
           label("value", on_left ? "end" : "start", on_left ? at - 8 : at + 8, kTop + 12, chart.mark->text);
  }

  double key = kLeft;
  for (const Series& series : chart.series) {
    std::string corners;
    std::string marks = line("series", key, 12, key + 32, 12) + marker(series, key + 16, 12);
    for (const Point& point : series.points) {
      const double at = x(point.x);
      corners += fmt::format("{:.1f},{:.1f} ", at, y(point.y.median));
      marks += line("spread", at, y(point.y.least), at, y(point.y.greatest)) +
               marker(series, at, y(point.y.median));
    }
    svg += group(series, fmt::format(R"(<polyline class="series" points="{}"/>{})", corners, marks)) +
           label("label", "start", key + 40, 12, series.name);
    key += kKeyWidth;
  }
  return {svg, kBottom + kAxisRoom};
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : printable(text)) {
    if (std::string_view("&<>\"'").find(c) == std::string_view::npos) {
      result += c;
    } else {
      result += fmt::format("&#{};", static_cast<int>(c));
    }
  }
  return result;
}

std::string as_svg(const Chart& chart, std::string_view title) {
  const Drawing drawing = chart.x_label.empty() ? draw_rows(chart) : draw_lines(chart);
  return fmt::format("<svg viewBox=\"0 0 {} {}\" role=\"img\" aria-label=\"{}\">\n{}</svg>\n", kWidth,
                     drawing.height, escaped(title), drawing.elements);
}

}  // namespace warmsolve::cli::characterize
