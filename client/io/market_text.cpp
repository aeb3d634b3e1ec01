#include "client/io/market_text.hpp"

#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace warmsolve::io {
namespace {

constexpr bool is_blank(char c) {
  return c == ' ' || c == '\t';
}

constexpr bool is_line_end(char c) {
  return c == '\n' || c == '\r';
}

}  // namespace

std::string excerpt(std::string_view text) {
  constexpr std::size_t kLongest = 40;
  return fmt::format("{:?}{}", text.substr(0, kLongest), text.size() > kLongest ? "..." : "");
}

void MarketText::skip_blanks() {
  while (at_ != end_ && is_blank(*at_)) ++at_;
}

bool MarketText::ends_word(const char* at) const {
  return at == end_ || is_blank(*at) || is_line_end(*at);
}

std::string_view MarketText::word() const {
  const char* stop = at_;
  while (!ends_word(stop)) ++stop;
  return {at_, stop};
}

std::string_view MarketText::take_line() {
  const char* start = at_;
  while (at_ != end_ && !is_line_end(*at_)) ++at_;
  const std::string_view taken(start, at_);
  if (at_ != end_ && *at_ == '\r') ++at_;
  if (at_ != end_ && *at_ == '\n') ++at_;
  ++line_;
  return taken;
}

bool MarketText::find_data() {
  for (skip_blanks(); at_ != end_; skip_blanks()) {
    if (*at_ != '%' && !is_line_end(*at_)) return true;
    take_line();
  }
  return false;
}

void MarketText::end_line(std::string_view form) {
  skip_blanks();
  if (at_ != end_ && *at_ != '%' && !is_line_end(*at_)) {
    throw Error(place(), "unexpected {}: by the banner, this line holds {}", excerpt(word()), form);
  }
  take_line();
}

double MarketText::number(std::string_view what) {
  double value = 0;
  if (const auto plain = fast_float::from_chars(at_, end_, value); plain.ptr != at_ && ends_word(plain.ptr)) {
    at_ = plain.ptr;
    return value;
  }
  const std::string_view spelled = word();
  if (spelled.empty()) throw Error(place(), "the line ends where {} should be", what);
  std::string usual(spelled.substr(spelled.starts_with('+') && !spelled.starts_with("+-") ? 1 : 0));
  std::ranges::replace_if(
      usual, [](char c) { return c == 'D' || c == 'd'; }, 'e');
  const char* stop = usual.data() + usual.size();
  if (usual.empty() || fast_float::from_chars(usual.data(), stop, value).ptr != stop) {
    const bool comma = spelled.find_first_of(",;") != std::string_view::npos;
    throw Error(place(), "expected {}, found {}{}", what, excerpt(spelled),
                comma ? "; write numbers with a decimal point, and part them with spaces" : "");
  }
  at_ += spelled.size();
  return value;
}

std::int64_t MarketText::whole_number(std::string_view what) {
  skip_blanks();
  std::int64_t value = 0;
  if (const auto plain = std::from_chars(at_, end_, value); plain.ec == std::errc{} && ends_word(plain.ptr)) {
    at_ = plain.ptr;
    return value;
  }
  const std::string_view spelled = word();
  const double real = number(what);
  if (std::abs(real) > 0x1p53 || real != std::trunc(real)) {
    throw Error(place(), "expected {}, found {}", what, excerpt(spelled));
  }
  return static_cast<std::int64_t>(real);
}

double MarketText::finite_number(std::string_view what) {
  skip_blanks();
  const char* start = at_;
  const double value = number(what);
  if (!std::isfinite(value)) throw Error(place(), "the value {} is not finite", excerpt({start, at_}));
  return value;
}

}  // namespace warmsolve::io
