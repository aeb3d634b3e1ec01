#include "client/io/market.hpp"

#include <sched.h>

#include <algorithm>
#include <future>
#include <optional>
#include <string>
#include <utility>

#include "client/io/growth.hpp"
#include "client/io/market_header.hpp"

namespace warmsolve::io {
namespace {

constexpr std::size_t kChunkBytes = 4 * kBlockBytes;
constexpr std::size_t kMostLanes = 64;

/// Cuts a member into chunks of whole lines.
class Chunks {
 public:
  explicit Chunks(Source& source) : source_(source) {}

  /// Puts the next chunk in `buffer`, whose memory is used again. Empty at the end.
  std::string_view next(std::vector<char>& buffer) {
    const std::size_t kept = carried_.size();
    buffer.resize(std::max(buffer.size(), kept + kChunkBytes));
    carried_.copy(buffer.data(), kept);
    carried_.clear();
    const std::string_view chunk(buffer.data(), kept + source_.read({&buffer[kept], kChunkBytes}));
    if (chunk.size() < kept + kChunkBytes) return chunk;
    // A CR in the last place may be the first half of a CR LF.
    const std::size_t last = chunk.find_last_of("\r\n", chunk.size() - (chunk.back() == '\r' ? 2 : 1));
    if (last == std::string::npos) {
      throw Error(source_.name(), "a line is longer than {} bytes, so this is not Matrix Market",
                  kChunkBytes);
    }
    carried_ = chunk.substr(last + 1);
    return chunk.substr(0, last + 1);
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

[[noreturn, gnu::noinline]] void refuse_index(const MarketText& text, std::string_view what,
                                              std::int64_t index, std::int64_t count) {
  throw Error(text.place(), "{} of {} is outside the range of 1 to {}{}", what, index, count,
              index == 0 ? "; Matrix Market counts from 1" : "");
}

std::int64_t read_index(MarketText& text, std::string_view what, std::int64_t count) {
  const std::int64_t index = text.whole_number(what);
  if (index < 1 || index > count) refuse_index(text, what, index, count);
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

void read_entry(MarketText& text, const MarketHeader& header, Tally& tally, SparseMatrix& entries) {
  const std::int64_t row = read_index(text, "a row index", header.rows);
  const std::int64_t column = header.vector ? 0 : read_index(text, "a column index", header.columns);
  const double value = read_value(text, header, entries.imaginary);
  entries.add(row, column, value);
  if (header.symmetry == Symmetry::general || row == column) return;
  (row > column ? tally.below_diagonal : tally.above_diagonal) = true;
  if (tally.below_diagonal && tally.above_diagonal) {
    throw Error(text.place(),
                "the banner claims a symmetry, but entries lie on both sides of the diagonal; keep one "
                "triangle, or write \"general\" in the banner if the file holds the whole matrix");
  }
  entries.add(column, row, real_sign(header) * value);
  if (header.complex) entries.imaginary.push_back(imaginary_sign(header) * entries.imaginary.back());
}

/// What a line of data holds, in words.
std::string line_form(const MarketHeader& header) {
  if (header.dense) return header.complex ? "one value's two parts" : "one value";
  const char* value = header.complex ? " and a value's two parts" : " and a value";
  return fmt::format("{}{}", header.vector ? "an index" : "two indices", header.pattern ? "" : value);
}

/// Replaces `entries` by the chunk's (in the array format, values only), and adds its lines to the tally.
Tally parse(std::string_view chunk, std::string_view name, const MarketHeader& header, Tally tally,
            SparseMatrix& entries) {
  const std::string form = line_form(header);
  MarketText text(chunk, name, tally.lines + 1);
  entries.row_indices.clear();
  entries.column_indices.clear();
  entries.values.clear();
  entries.imaginary.clear();
  for (; text.find_data(); ++tally.entries) {
    if (tally.entries == header.entries) {
      throw Error(text.place(), "the file goes on after the {} entries that its header declares",
                  header.entries);
    }
    if (header.dense) {
      entries.values.push_back(read_value(text, header, entries.imaginary));
    } else {
      read_entry(text, header, tally, entries);
    }
    text.end_line(form);
  }
  tally.lines = text.line() - 1;
  return tally;
}

template <class T>
void append(std::vector<T>& all, const std::vector<T>& more, const MarketHeader& header) {
  reserve_toward(all, more.size(), header.entries * (header.symmetry == Symmetry::general ? 1 : 2));
  all.insert(all.end(), more.begin(), more.end());
}

/// Parses a chunk as though nothing came before it, waits for the tally of what did, and appends its entries
/// to `matrix`. A chunk that is at fault is parsed again in its true place, so that the error gives its line.
Tally add_chunk(std::string_view chunk, std::string_view name, const MarketHeader& header,
                std::future<Tally> earlier, SparseMatrix& entries, SparseMatrix& matrix) {
  std::optional<Tally> own;
  try {
    own = parse(chunk, name, header, {}, entries);
  } catch (const Error&) {
    own.reset();
  }
  const Tally before = earlier.get();
  Tally all = before + own.value_or(Tally{});
  if (!own || all.entries > header.entries || (all.below_diagonal && all.above_diagonal)) {
    all = parse(chunk, name, header, before, entries);
  }
  append(matrix.row_indices, entries.row_indices, header);
  append(matrix.column_indices, entries.column_indices, header);
  append(matrix.values, entries.values, header);
  append(matrix.imaginary, entries.imaginary, header);
  return all;
}

/// The memory of one chunk in flight. Neighbours are written by different cores, so they share no cache line.
struct alignas(128) Lane {
  std::vector<char> buffer;
  SparseMatrix entries;
  std::future<void> work;
};

std::size_t usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : kMostLanes;
}

/// This thread only reads, while others parse the chunks and append them in turn. `first` follows `lines`.
SparseMatrix read_entries(std::string_view first, std::int64_t lines, Chunks& chunks, std::string_view name,
                          const MarketHeader& header) {
  SparseMatrix matrix{.rows = header.rows, .columns = header.columns};
  std::promise<Tally> start;
  start.set_value({.lines = lines});
  std::future<Tally> latest = start.get_future();
  std::vector<Lane> lanes(std::min(2 * usable_cores(), kMostLanes));
  for (std::size_t k = 0;; ++k) {
    Lane& lane = lanes[k % lanes.size()];
    if (lane.work.valid()) lane.work.get();
    const std::string_view chunk = k == 0 ? first : chunks.next(lane.buffer);
    if (k > 0 && chunk.empty()) break;
    std::promise<Tally> done;
    std::future<Tally> earlier = std::exchange(latest, done.get_future());
    lane.work = std::async(
        std::launch::async, [&, chunk, earlier = std::move(earlier), done = std::move(done)]() mutable {
          try {
            done.set_value(add_chunk(chunk, name, header, std::move(earlier), lane.entries, matrix));
          } catch (...) {
            done.set_exception(std::current_exception());
            throw;
          }
        });
  }
  if (const Tally tally = latest.get(); tally.entries < header.entries) {
    throw Error(fmt::format("{}:{}", name, tally.lines),
                "the file ends after {} of the {} entries that its header declares", tally.entries,
                header.entries);
  }
  return matrix;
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

bool is_market(std::string_view start) {
  return find_banner(start) != std::string_view::npos;
}

Array read_market(Source& source) {
  const std::string name = source.name();
  Chunks chunks(source);
  std::vector<char> buffer;
  MarketText text(chunks.next(buffer), name, 1);
  MarketHeader header = read_banner(text);
  while (!text.find_data()) {
    text = MarketText(chunks.next(buffer), name, text.line());
    if (text.rest().empty()) throw Error(text.place(), "the file ends before the line that gives the sizes");
  }
  read_sizes(text, header);

  SparseMatrix matrix = read_entries(text.rest(), text.line() - 1, chunks, name, header);
  if (!header.dense) return matrix;
  DenseBlock block{header.rows, header.columns,
                   unpack_array(std::move(matrix.values), real_sign(header), header)};
  if (header.complex)
    block.imaginary = unpack_array(std::move(matrix.imaginary), imaginary_sign(header), header);
  return block;
}

}  // namespace warmsolve::io
