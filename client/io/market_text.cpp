#include "client/io/market_text.hpp"

namespace warmsolve::io {

std::string MarketText::place() const {
  return fmt::format("{}:{}", name_, line_);
}

std::string_view MarketText::take_word() {
  const char* start = at_;
  while (!ends_word(at_)) ++at_;
  return {start, at_};
}

std::string_view MarketText::take_line() {
  std::string_view left = rest();
  const std::string_view taken = io::take_line(left);
  at_ = left.data();
  ++line_;
  return taken;
}

void MarketText::end_unusual_line(std::string_view form) {
  skip_blanks();
  if (at_ != end_ && *at_ != '%' && !is_line_end(*at_)) {
    throw Error(place(), "unexpected {}: by the banner, this line holds {}", excerpt(take_word()), form);
  }
  take_line();
}

double MarketText::number(std::string_view word, std::string_view what) const {
  if (const auto value = parse_real(word)) return *value;
  if (word.empty()) throw Error(place(), "the line ends where {} should be", what);
  const bool comma = word.find_first_of(",;") != std::string_view::npos;
  throw Error(place(), "expected {}, found {}{}", what, excerpt(word),
              comma ? "; write numbers with a decimal point, and part them with spaces" : "");
}

std::int64_t MarketText::unusual_whole_number(std::string_view what) {
  const std::string_view word = take_word();
  const double real = number(word, what);
  if (std::abs(real) > 0x1p53 || real != std::trunc(real)) {
    throw Error(place(), "expected {}, found {}", what, excerpt(word));
  }
  return static_cast<std::int64_t>(real);
}

double MarketText::unusual_finite_number(std::string_view what) {
  const std::string_view word = take_word();
  const double value = number(word, what);
  if (!std::isfinite(value)) throw Error(place(), "the value {} is not finite", excerpt(word));
  return value;
}

}  // namespace warmsolve::io
