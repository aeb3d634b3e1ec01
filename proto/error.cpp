#include "proto/error.hpp"

#include <fmt/format.h>

namespace warmsolve {

int Error::exit_status() const {
  switch (code_) {
    case ErrorCode::cancelled:
    case ErrorCode::deadline_exceeded:
      return 1;
    case ErrorCode::invalid_input:
    case ErrorCode::not_found:
    case ErrorCode::already_exists:
    case ErrorCode::unsuitable:
      return 2;
    default:
      return 3;
  }
}

ErrorCode error_code_from_wire(int status) {
  using enum ErrorCode;
  for (const ErrorCode code : {cancelled, invalid_input, deadline_exceeded, not_found, already_exists,
                               permission_denied, out_of_resources, unsuitable, unavailable}) {
    if (static_cast<int>(code) == status) return code;
  }
  return internal;
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t kLongest = 200;
  return fmt::format("{:?}{}", text.substr(0, kLongest), text.size() > kLongest ? "..." : "");
}

}  // namespace warmsolve
