#include "client/io/market.hpp"

#include <deque>
#include <future>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "client/io/market_header.hpp"

namespace warmsolve::io {
namespace {

constexpr std::size_t kChunkBytes = 1 << 20;
constexpr std::size_t kShortLineBytes = 12;

/// Cuts a member into chunks of whole lines.
class Chunks {
 public:
  explicit Chunks(Source& source) : source_(source) {}

  /// Empty at the end.
  std::string next() {
    std::string chunk = std::exchange(carried_, {});
    const std::size_t kept = chunk.size();
    chunk.resize(kept + kChunkBytes);
    chunk.resize(kept + source_.read({&chunk[kept], kChunkBytes}));
    if (chunk.size() < kept + kChunkBytes) return chunk;
    // A CR in the last place may be the first half of a CR LF.
    const std::size_t last = chunk.find_last_of("\r\n", chunk.size() - (chunk.back() == '\r' ? 2 : 1));
    if (last == std::string::npos) {
      throw Error(source_.name(), "a line is longer than {} bytes, so this is not Matrix Market",
                  kChunkBytes);
    }
    carried_ = chunk.substr(last + 1);
    chunk.resize(last + 1);
    return chunk;
  }

 private:
  Source& source_;
  std::string carried_;
};

/// What some lines have held: all that the checks on later lines depend on.
struct Tally {
  std::int64_t lines = 0;
  std::int64_t entries = 0;
  bool below_diagonal = false;  ///< Like above_diagonal, set only where the banner claims a symmetry.
  bool above_diagonal = false;

  Tally operator+(const Tally& other) const {
    return {lines + other.lines, entries + other.entries, below_diagonal || other.below_diagonal,
            above_diagonal || other.above_diagonal};
  }
};

struct Piece {
  Tally tally;
  SparseMatrix entries;  ///< The array format has values only.
};

std::int64_t read_index(MarketText& text, std::string_view what, std::int64_t count) {
  const std::int64_t index = text.whole_number(what);
  if (index < 1 || index > count) {
    throw Error(text.place(), "{} of {} is outside the range of 1 to {}{}", what, index, count,
                index == 0 ? "; Matrix Market counts from 1" : "");
  }
  return index - 1;
}

/// What mirroring an entry across the diagonal multiplies its parts by.
double real_sign(const MarketHeader& header) {
  return header.symmetry == Symmetry::skew ? -1 : 1;
}
double imaginary_sign(const MarketHeader& header) {
  return header.symmetry == Symmetry::symmetric ? 1 : -1;
}

/// Returns the real part, and appends any imaginary one.
double read_value(MarketText& text, const MarketHeader& header, std::vector<double>& imaginary) {
  if (header.pattern) return 1;
  const double real = text.finite_number("a value");
  if (header.complex) imaginary.push_back(text.finite_number("an imaginary part"));
  return real;
}

void read_entry(MarketText& text, const MarketHeader& header, const Tally& before, Piece& piece) {
  const std::int64_t row = read_index(text, "a row index", header.rows);
  const std::int64_t column = header.vector ? 0 : read_index(text, "a column index", header.columns);
  std::vector<double>& imaginary = piece.entries.imaginary;
  const double value = read_value(text, header, imaginary);
  piece.entries.add(row, column, value);
  if (header.symmetry == Symmetry::skew && row == column &&
      (value != 0 || (header.complex && imaginary.back() != 0))) {
    throw Error(text.place(), "a skew-symmetric matrix has only zeros on its diagonal");
  }
  if (header.symmetry == Symmetry::general || row == column) return;
  (row > column ? piece.tally.below_diagonal : piece.tally.above_diagonal) = true;
  if (const Tally all = before + piece.tally; all.below_diagonal && all.above_diagonal) {
    throw Error(text.place(),
                "the banner claims a symmetry, but entries lie on both sides of the diagonal; keep one "
                "triangle, or write \"general\" in the banner if the file holds the whole matrix");
  }
  piece.entries.add(column, row, real_sign(header) * value);
  if (header.complex) imaginary.push_back(imaginary_sign(header) * imaginary.back());
}

/// What a line of data holds, in words.
std::string line_form(const MarketHeader& header) {
  if (header.dense) return header.complex ? "one value's two parts" : "one value";
  const char* value = header.complex ? " and a value's two parts" : " and a value";
  return fmt::format("{}{}", header.vector ? "an index" : "two indices", header.pattern ? "" : value);
}

Piece parse(std::string_view chunk, std::string_view name, const MarketHeader& header, const Tally& before) {
  const std::string form = line_form(header);
  MarketText text(chunk, name, before.lines + 1);
  Piece piece;
  piece.entries.reserve(chunk.size() / kShortLineBytes);
  for (; text.find_data(); ++piece.tally.entries) {
    if (before.entries + piece.tally.entries == header.entries) {
      throw Error(text.place(), "the file goes on after the {} entries that its header declares",
                  header.entries);
    }
    if (header.dense) {
      piece.entries.values.push_back(read_value(text, header, piece.entries.imaginary));
    } else {
      read_entry(text, header, before, piece);
    }
    text.end_line(form);
  }
  piece.tally.lines = text.line() - 1 - before.lines;
  return piece;
}

/// A chunk that is being parsed on another thread, as though nothing came before it.
class PendingChunk {
 public:
  PendingChunk(std::string chunk, std::string_view name, const MarketHeader& header)
      : chunk_(std::move(chunk)), name_(name), header_(header), piece_(std::async(std::launch::async, [this] {
          try {
            return std::optional(parse(chunk_, name_, header_, {}));
          } catch (const Error&) {
            return std::optional<Piece>();
          }
        })) {}

  /// A chunk that is at fault is parsed again in its true place, so that the error gives the right line.
  Piece take(const Tally& before) {
    if (auto piece = piece_.get()) {
      const Tally all = before + piece->tally;
      if (all.entries <= header_.entries && !(all.below_diagonal && all.above_diagonal))
        return std::move(*piece);
    }
    return parse(chunk_, name_, header_, before);
  }

 private:
  std::string chunk_;
  std::string_view name_;
  MarketHeader header_;
  std::future<std::optional<Piece>> piece_;
};

template <class T>
void append(std::vector<T>& all, const std::vector<T>& more, const MarketHeader& header) {
  reserve_toward(all, more.size(), header.entries * (header.symmetry == Symmetry::general ? 1 : 2));
  all.insert(all.end(), more.begin(), more.end());
}

/// The array format holds a lower triangle column by column. `sign` makes the upper one of it.
std::vector<double> unpack_array(std::vector<double> values, double sign, const MarketHeader& header) {
  if (header.symmetry == Symmetry::general) return values;
  const std::int64_t n = header.rows;
  const bool skew = header.symmetry == Symmetry::skew;
  std::vector<double> square(n * n);
  auto value = values.begin();
  for (std::int64_t column = 0; column < n; ++column) {
    for (std::int64_t row = skew ? column + 1 : column; row < n; ++row, ++value) {
      square[row * n + column] = sign * *value;
      square[column * n + row] = *value;
    }
  }
  return square;
}

}  // namespace

Array read_market(Source& source) {
  const std::string name = source.name();
  Chunks chunks(source);
  std::string first = chunks.next();
  MarketText text(first, name, 1);
  MarketHeader header = read_banner(text);
  while (!text.find_data()) {
    first = chunks.next();
    if (first.empty()) throw Error(text.place(), "the file ends before the line that gives the sizes");
    text = MarketText(first, name, text.line());
  }
  read_sizes(text, header);

  Tally tally{.lines = text.line() - 1};
  SparseMatrix matrix{.rows = header.rows, .columns = header.columns};
  std::deque<PendingChunk> pending;
  pending.emplace_back(std::string(text.rest()), name, header);
  for (const std::size_t threads = std::thread::hardware_concurrency(); !pending.empty();
       pending.pop_front()) {
    while (pending.size() <= threads + 1) {
      std::string chunk = chunks.next();
      if (chunk.empty()) break;
      pending.emplace_back(std::move(chunk), name, header);
    }
    const Piece piece = pending.front().take(tally);
    tally = tally + piece.tally;
    append(matrix.row_indices, piece.entries.row_indices, header);
    append(matrix.column_indices, piece.entries.column_indices, header);
    append(matrix.values, piece.entries.values, header);
    append(matrix.imaginary, piece.entries.imaginary, header);
  }
  if (tally.entries < header.entries) {
    throw Error(fmt::format("{}:{}", name, tally.lines),
                "the file ends after {} of the {} entries that its header declares", tally.entries,
                header.entries);
  }
  if (!header.dense) return matrix;
  DenseBlock block{header.rows, header.columns,
                   unpack_array(std::move(matrix.values), real_sign(header), header)};
  if (header.complex)
    block.imaginary = unpack_array(std::move(matrix.imaginary), imaginary_sign(header), header);
  return block;
}

}  // namespace warmsolve::io
