#include "solvers/device/budget.hpp"

#include "solvers/text.hpp"

namespace warmsolve::solvers {

bool Budget::try_take(std::int64_t bytes) {
  std::int64_t used = used_;
  do {
    if (bytes > limit_ - used) return false;
  } while (!used_.compare_exchange_weak(used, used + bytes));
  return true;
}

void Budget::take(std::int64_t bytes) {
  if (!try_take(bytes)) throw exhausted(bytes);
}

Error Budget::exhausted(std::int64_t bytes) const {
  constexpr double kMebibyte = 1 << 20;
  return {Fault::out_of_memory,
          text("out of ", kind_, " memory: ", bytes / kMebibyte, " MiB more is needed, with ",
               used() / kMebibyte, " MiB in use and a limit of ", limit_ / kMebibyte, " MiB")};
}

}  // namespace warmsolve::solvers
