#pragma once

#include <cstdint>
#include <cstdio>

#include "client/session.hpp"

namespace warmsolve::cli {

/// A monitor that prints a line for each iteration at once, and says where it has missed some.
class ResidualPrinter {
 public:
  ResidualPrinter(std::FILE* stream, std::int64_t columns) : stream_(stream), many_columns_(columns > 1) {}

  void operator()(const Residuals& residuals);

 private:
  std::FILE* stream_;
  bool many_columns_;
  std::int64_t solves_begun_ = 0;  ///< Counts columns, or their parts where those are solved apart.
  std::int64_t next_iteration_ = 0;
};

}  // namespace warmsolve::cli
