#include "client/io/write.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/compile.h>
#include <fmt/format.h>

#include <array>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "client/io/npy.hpp"
#include "client/io/output_file.hpp"

namespace warmsolve::io {
namespace {

constexpr std::size_t kFlushBytes = 1 << 20;

/// True for Matrix Market, false for the binary ending.
bool wants_market(const std::filesystem::path& path, std::string_view binary_ending) {
  if (path.extension() != ".mtx" && path.extension() != binary_ending) {
    throw Error(path.native(), "the name must end in .mtx or {}, which sets the format", binary_ending);
  }
  return path.extension() == ".mtx";
}

template <class Values>
std::string_view bytes_of(const Values& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(values[0])};
}

template <class T>
constexpr bool kIsComplex = !std::is_floating_point_v<T>;

template <class T>
std::string npy_type() {
  return fmt::format("{}{}", kIsComplex<T> ? 'c' : 'f', sizeof(T));
}

/// Lines of text, on their way to a file.
class Lines {
 public:
  Lines(OutputFile& file, std::int64_t expected, Progress progress)
      : file_(file), expected_(expected), progress_(std::move(progress)) {}

  template <class Format, class... Arguments>
  void add(const Format& format, const Arguments&... arguments) {
    fmt::format_to(fmt::appender(buffer_), format, arguments...);
    ++added_;
    if (buffer_.size() >= kFlushBytes) flush();
  }

  void flush() {
    file_.write(bytes_of(buffer_));
    buffer_.clear();
    if (progress_) progress_(added_, expected_);
  }

 private:
  OutputFile& file_;
  std::int64_t added_ = 0;
  std::int64_t expected_;
  Progress progress_;
  fmt::memory_buffer buffer_;
};

/// An uncompressed zip of .npy files.
class NpzWriter {
 public:
  explicit NpzWriter(OutputFile& file) : file_(file), zip_(archive_write_new(), archive_write_free) {
    check(archive_write_set_format_zip(zip_.get()));
    check(archive_write_zip_set_compression_store(zip_.get()));
    check(archive_write_open_fd(zip_.get(), file.descriptor()));
  }

  void add(const char* member, const std::string& header, std::string_view values) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                         archive_entry_free);
    archive_entry_set_pathname(entry.get(), member);
    archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
    archive_entry_set_size(entry.get(), std::ssize(header) + std::ssize(values));
    check(archive_write_header(zip_.get(), entry.get()));
    check(archive_write_data(zip_.get(), header.data(), header.size()));
    while (!values.empty()) {
      const std::string_view part = values.substr(0, kFlushBytes);
      values.remove_prefix(check(archive_write_data(zip_.get(), part.data(), part.size())));
    }
  }

  void add(const char* member, const std::vector<Index>& indices) {
    add(member, npy_header("i4", {std::ssize(indices)}), bytes_of(indices));
  }

  void close() { check(archive_write_close(zip_.get())); }

 private:
  la_ssize_t check(la_ssize_t status) {
    if (status < 0) throw Error(file_.path().native(), "cannot write: {}", archive_error_string(zip_.get()));
    return status;
  }

  OutputFile& file_;
  std::unique_ptr<archive, int (*)(archive*)> zip_;
};

void write_npz(OutputFile& file, const SparseMatrix& matrix) {
  struct Names {
    std::string_view format;
    const char* rows;
    const char* columns;
  };
  constexpr std::array kByLayout{Names{"csr", "indptr.npy", "indices.npy"},
                                 Names{"csc", "indices.npy", "indptr.npy"},
                                 Names{"coo", "row.npy", "col.npy"}};
  const Names& names = kByLayout.at(static_cast<std::size_t>(matrix.layout));
  NpzWriter zip(file);
  zip.add("format.npy", npy_header("S3", {}), names.format);
  zip.add("shape.npy", npy_header("i8", {2}), bytes_of(std::array{matrix.rows, matrix.columns}));
  zip.add(names.rows, matrix.row_indices);
  zip.add(names.columns, matrix.column_indices);
  const auto add_data = [&]<class T>(const std::vector<T>& data) {
    zip.add("data.npy", npy_header(npy_type<T>(), {std::ssize(data)}), bytes_of(data));
  };
  if (matrix.single || !matrix.imaginary.empty()) {
    std::visit(add_data, to_typed(matrix.values, matrix.imaginary, matrix.single));
  } else {
    add_data(matrix.values);
  }
  zip.close();
}

template <class T>
void write_columns(const std::filesystem::path& path, std::span<const T> values, std::int64_t columns,
                   const Progress& progress) {
  const bool market = wants_market(path, ".npy");
  const std::int64_t rows = std::ssize(values) / columns;
  OutputFile file(path);
  if (market) {
    Lines lines(file, 1 + std::ssize(values), progress);
    lines.add(FMT_COMPILE("%%MatrixMarket matrix array {} general\n{} {}\n"),
              kIsComplex<T> ? "complex" : "real", rows, columns);
    // Text is read as double, so a float is written with a double's digits.
    for (const std::complex<double> value : values) {
      if constexpr (kIsComplex<T>) {
        lines.add(FMT_COMPILE("{} {}\n"), value.real(), value.imag());
      } else {
        lines.add(FMT_COMPILE("{}\n"), value.real());
      }
    }
    lines.flush();
  } else {
    file.write(npy_header(npy_type<T>(), columns == 1 ? std::vector{rows} : std::vector{rows, columns}));
    file.write(bytes_of(values));
  }
  file.commit();
}

}  // namespace

void write_block(const std::filesystem::path& path, TypedView values, std::int64_t columns,
                 const Progress& progress) {
  std::visit([&](auto typed) { write_columns(path, typed, columns, progress); }, values);
}

void write_matrix(const std::filesystem::path& path, const SparseMatrix& matrix, const Progress& progress) {
  const bool market = wants_market(path, ".npz");
  OutputFile file(path);
  if (market) {
    Lines lines(file, 1 + std::ssize(matrix.values), progress);
    const bool complex = !matrix.imaginary.empty();
    lines.add(FMT_COMPILE("%%MatrixMarket matrix coordinate {} general\n{} {} {}\n"),
              complex ? "complex" : "real", matrix.rows, matrix.columns, matrix.values.size());
    matrix.for_each_place([&](Index row, Index column, std::size_t k) {
      if (complex) {
        lines.add(FMT_COMPILE("{} {} {} {}\n"), row + 1, column + 1, matrix.values[k], matrix.imaginary[k]);
      } else {
        lines.add(FMT_COMPILE("{} {} {}\n"), row + 1, column + 1, matrix.values[k]);
      }
    });
    lines.flush();
  } else {
    write_npz(file, matrix);
  }
  file.commit();
}

void check_block_path(const std::filesystem::path& path) {
  wants_market(path, ".npy");
  const OutputFile trial(path);
}

void check_matrix_path(const std::filesystem::path& path) {
  wants_market(path, ".npz");
  const OutputFile trial(path);
}

}  // namespace warmsolve::io
