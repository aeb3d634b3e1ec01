#include "client/io/text.hpp"

#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include <algorithm>

namespace warmsolve::io {
namespace {

std::optional<double> parse_plain(std::string_view word) {
  double value = 0;
  const char* end = word.data() + word.size();
  if (word.empty() || fast_float::from_chars(word.data(), end, value).ptr != end) return std::nullopt;
  return value;
}

}  // namespace

std::optional<double> parse_real(std::string_view word) {
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
  if (const auto value = parse_plain(word)) return value;
  std::string usual(word);
  std::ranges::replace(usual, 'D', 'e');
  std::ranges::replace(usual, 'd', 'e');
  return parse_plain(usual);
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kLongest = 40;
  return fmt::format("{:?}{}", text.substr(0, kLongest), text.size() > kLongest ? "..." : "");
}

}  // namespace warmsolve::io
