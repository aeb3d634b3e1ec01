#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "client/io/error.hpp"

namespace warmsolve::io {

/// Walks over whole lines of Matrix Market text, word by word. Lines end in LF, CR LF or CR, and `%` starts
/// a comment. What is not as expected is an Error that gives the line.
class MarketText {
 public:
  MarketText(std::string_view text, std::string_view name, std::int64_t first_line)
      : at_(text.data()), end_(text.data() + text.size()), name_(name), line_(first_line) {}

  /// Skips blank lines and comments. False at the end of the text.
  bool find_data();

  /// Returns what is left of this line, and moves to the next.
  std::string_view take_line();

  /// `what` names the number in messages. Whole numbers may be spelled as 3.0 or 3e0.
  std::int64_t whole_number(std::string_view what);

  /// Takes Fortran's 1.0D+00 too. Refuses NaN and infinities.
  double finite_number(std::string_view what);

  /// Moves to the next line. `form` says what this one should have held, should it hold more.
  void end_line(std::string_view form);

  [[nodiscard]] std::int64_t line() const { return line_; }
  [[nodiscard]] std::string_view rest() const { return {at_, end_}; }
  [[nodiscard]] std::string place() const { return fmt::format("{}:{}", name_, line_); }

 private:
  void skip_blanks();
  [[nodiscard]] bool ends_word(const char* at) const;
  [[nodiscard]] std::string_view word() const;
  double number(std::string_view what);

  const char* at_;
  const char* end_;
  std::string_view name_;
  std::int64_t line_;
};

/// A file's text as a message may show it: quoted, short, and with control characters escaped.
std::string excerpt(std::string_view text);

}  // namespace warmsolve::io
