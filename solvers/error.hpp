#pragma once

#include <stdexcept>
#include <string>

namespace warmsolve::solvers {

enum class Fault {
  invalid_input,  ///< Malformed arrays or options.
  unsuitable,     ///< Well formed, but the method or preconditioner does not apply to this matrix.
  out_of_memory,  ///< Over the budget, the device's memory or a size limit. Nothing else is harmed.
  too_large,      ///< Likewise, but it is of no use to free memory and try again.
  device_failed,  ///< The device is lost to this process.
};

/// The one exception that this library throws on purpose. Its text is meant for users.
class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message) : std::runtime_error(message), fault_(fault) {}
  [[nodiscard]] Fault fault() const { return fault_; }

 private:
  Fault fault_;
};

}  // namespace warmsolve::solvers
