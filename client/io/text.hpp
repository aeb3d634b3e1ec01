#pragma once

#include <optional>
#include <string>
#include <string_view>

// What the text formats share.
namespace warmsolve::io {

constexpr bool is_blank(char c) {
  return c == ' ' || c == '\t';
}

constexpr bool is_line_end(char c) {
  return c == '\n' || c == '\r';
}

/// Removes the first line from `text`, with its LF, CR LF or CR, and returns it without.
constexpr std::string_view take_line(std::string_view& text) {
  std::size_t length = 0;
  while (length < text.size() && !is_line_end(text[length])) ++length;
  const std::string_view line = text.substr(0, length);
  text.remove_prefix(length);
  if (text.starts_with('\r')) text.remove_prefix(1);
  if (text.starts_with('\n')) text.remove_prefix(1);
  return line;
}

/// The number that the whole word spells, which may be NaN or infinite. Takes a plus sign, and Fortran's
/// 1.0D+00.
std::optional<double> parse_real(std::string_view word);

/// A file's text as a message may show it: quoted, short, and with control characters escaped.
std::string excerpt(std::string_view text);

}  // namespace warmsolve::io
