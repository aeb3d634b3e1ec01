#include "tests/fuzz/target.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "client/io/read.hpp"
#include "tests/io/packed.hpp"

namespace warmsolve::io {
namespace {

/// A larger sparse array would be given as vectors, which is right but slow.
constexpr std::int64_t kMostPlaces = 1 << 16;

void require(bool kept, const char* promise) {
  if (kept) return;
  std::fprintf(stderr, "a reader broke its promise: %s\n", promise);
  std::abort();
}

std::string zipped(std::string_view rest) {
  Members members;
  while (rest.starts_with("@@") && members.size() < 8) {
    const std::string_view member = rest.substr(2, rest.find("@@", 2) - 2);
    const std::size_t line = member.find('\n');
    if (line != std::string_view::npos) {
      members.emplace_back("a/" + std::string(member.substr(0, std::min<std::size_t>(line, 20))),
                           member.substr(line + 1));
    }
    rest.remove_prefix(2 + member.size());
  }
  return packed(ARCHIVE_FORMAT_ZIP, ARCHIVE_FILTER_NONE, members);
}

template <class AnyArray>
void check_numbers(const AnyArray& array) {
  require(array.rows >= 0 && array.columns >= 0, "sizes are not negative");
  require(array.imaginary.empty() || array.imaginary.size() == array.values.size(), "parts are in pairs");
  array.for_each_place([&](std::int64_t row, std::int64_t column, std::size_t k) {
    require(row >= 0 && row < array.rows && column >= 0 && column < array.columns, "indices are in range");
    require(std::isfinite(number_at(array, k).real()) && std::isfinite(number_at(array, k).imag()),
            "values are finite");
  });
}

void check_block(const DenseBlock& block) {
  require(std::ssize(block.values) == block.rows * block.columns, "a block is full");
  check_numbers(block);
}

template <class Action>
bool succeeds(Action action) {
  try {
    action();
    return true;
  } catch (const Error&) {
    return false;
  }
}

bool check_file(const std::string& path, PetscScalar scalar) {
  bool small = true;
  const bool as_system = succeeds([&] {
    const SystemFile system = read_system(path, {}, scalar);
    check_numbers(system.matrix);
    if (system.rhs) check_block(*system.rhs);
    small = system.matrix.rows * system.matrix.columns <= kMostPlaces;
  });
  succeeds([&] {
    const std::optional<DenseMatrix> dense = read_operator(path, {}, scalar).dense;
    if (!dense) return;
    require(std::visit([](const auto& values) { return std::ssize(values); }, dense->values) ==
                dense->rows * dense->columns,
            "a dense matrix is full");
  });
  return (small && succeeds([&] { check_block(read_block(path, {}, scalar)); })) || as_system;
}

}  // namespace

bool check_readers(std::string_view bytes) {
  static const int file = memfd_create("fuzz", MFD_CLOEXEC);
  const std::string contents = bytes.starts_with("@@") ? zipped(bytes) : std::string(bytes);
  require(
      ftruncate(file, 0) == 0 && pwrite(file, contents.data(), contents.size(), 0) == std::ssize(contents),
      "(the input could not be written)");
  const std::string path = fmt::format("/proc/self/fd/{}", file);
  if (bytes.starts_with('\0')) {
    for (const auto scalar : {PetscScalar::float32, PetscScalar::complex128, PetscScalar::complex64}) {
      check_file(path, scalar);
    }
  }
  return check_file(path, PetscScalar::unstated);
}

}  // namespace warmsolve::io

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  warmsolve::io::check_readers({data, size});
  return 0;
}
