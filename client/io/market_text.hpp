#pragma once

#include <fast_float/fast_float.h>

#include <charconv>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>

#include "client/io/error.hpp"
#include "client/io/text.hpp"

namespace warmsolve::io {

/// Walks over whole lines of Matrix Market text, word by word. Lines end in LF, CR LF or CR, and `%` starts
/// a comment. What is not as expected is an Error that gives the line. The usual spellings are read inline.
class MarketText {
 public:
  MarketText(std::string_view text, std::string_view name, std::int64_t first_line)
      : at_(text.data()), end_(text.data() + text.size()), name_(name), line_(first_line) {}

  /// Skips blank lines and comments. False at the end of the text.
  bool find_data() {
    for (skip_blanks(); at_ != end_; skip_blanks()) {
      if (*at_ != '%' && !is_line_end(*at_)) return true;
      take_line();
    }
    return false;
  }

  /// Returns what is left of this line, and moves to the next.
  std::string_view take_line();

  /// `what` names the number in messages. Whole numbers may be spelled as 3.0 or 3e0.
  std::int64_t whole_number(std::string_view what) {
    skip_blanks();
    std::uint32_t value = 0;
    const auto plain = std::from_chars(at_, end_, value);
    if (plain.ec != std::errc{} || !ends_word(plain.ptr)) return unusual_whole_number(what);
    at_ = plain.ptr;
    return value;
  }

  /// Takes what parse_real() does. Refuses NaN and infinities.
  double finite_number(std::string_view what) {
    skip_blanks();
    double value = 0;
    const char* stop = fast_float::from_chars(at_, end_, value).ptr;
    if (stop == at_ || !ends_word(stop) || !std::isfinite(value)) return unusual_finite_number(what);
    at_ = stop;
    return value;
  }

  /// Moves to the next line. `form` says what this one should have held, should it hold more.
  void end_line(std::string_view form) {
    if (at_ == end_ || *at_ != '\n') return end_unusual_line(form);
    ++at_;
    ++line_;
  }

  [[nodiscard]] std::int64_t line() const { return line_; }
  [[nodiscard]] std::string_view rest() const { return {at_, end_}; }
  [[nodiscard]] std::string place() const;

 private:
  void skip_blanks() {
    while (at_ != end_ && is_blank(*at_)) ++at_;
  }
  [[nodiscard]] bool ends_word(const char* at) const {
    return at == end_ || is_blank(*at) || is_line_end(*at);
  }

  std::string_view take_word();
  [[nodiscard]] double number(std::string_view word, std::string_view what) const;
  std::int64_t unusual_whole_number(std::string_view what);
  double unusual_finite_number(std::string_view what);
  void end_unusual_line(std::string_view form);

  const char* at_;
  const char* end_;
  std::string_view name_;
  std::int64_t line_;
};

}  // namespace warmsolve::io
