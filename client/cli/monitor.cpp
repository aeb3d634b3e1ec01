#include "client/cli/monitor.hpp"

#include <fmt/format.h>

#include <string>

#include "client/io/error.hpp"

namespace warmsolve::cli {

void ResidualPrinter::operator()(const Residuals& residuals) {
  using enum Residuals::Part;
  std::string label = many_columns_ ? fmt::format("column {}  ", residuals.column + 1) : "";
  std::int64_t solve = residuals.column;
  if (residuals.part != whole) {
    label += residuals.part == real ? "real part  " : "imaginary part  ";
    solve = 2 * solve + (residuals.part == real ? 0 : 1);
  }
  const bool begins = solve == solves_begun_ && residuals.first_iteration == 0;
  const bool continues = solve == solves_begun_ - 1 && residuals.first_iteration <= next_iteration_;

  std::string lines =
      begins || continues ? "" : "(iterations are left out here: they came faster than they were read)\n";
  solves_begun_ = solve + 1;
  next_iteration_ = residuals.first_iteration;
  for (const double norm : residuals.norms) {
    fmt::format_to(std::back_inserter(lines), "{}iteration {:>4}  residual {:.6e}\n", label,
                   next_iteration_++, norm);
  }
  if (std::fputs(lines.c_str(), stream_) < 0 || std::fflush(stream_) != 0)
    throw io::Error("--monitor", "cannot write");
}

}  // namespace warmsolve::cli
