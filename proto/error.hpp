#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace warmsolve {

/// The numbers are gRPC's status codes.
enum class ErrorCode {
  cancelled = 1,
  invalid_input = 3,
  deadline_exceeded = 4,
  not_found = 5,
  already_exists = 6,
  permission_denied = 7,
  out_of_resources = 8,
  unsuitable = 9,  ///< The method or preconditioner does not apply to this matrix.
  internal = 13,
  unavailable = 14,
};

/// What the client throws and the daemon answers with. Its text is meant for users.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  [[nodiscard]] ErrorCode code() const { return code_; }

  /// For a program that ends on this error: 1 if the solve was cut short, 2 for bad usage or input, and 3 if
  /// the service is unreachable, refuses the caller or lacks resources.
  [[nodiscard]] int exit_status() const;

 private:
  ErrorCode code_;
};

/// The code for a gRPC status number; `internal` for one that the service does not use.
ErrorCode error_code_from_wire(int status);

/// A user's text, quoted, escaped and cut to a length that is safe in a message or a log.
std::string in_quotes(std::string_view text);

}  // namespace warmsolve
