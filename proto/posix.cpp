#include "proto/posix.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace warmsolve {
namespace {

std::span<std::byte> map_pages(std::size_t size, int flags, int file) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, file, 0);
  if (start == MAP_FAILED) throw_errno(ErrorCode::out_of_resources, "cannot map memory");
  return {static_cast<std::byte*>(start), size};
}

}  // namespace

void throw_errno(ErrorCode code, std::string_view action) {
  throw Error(code, fmt::format("{}: {}", action, std::generic_category().message(errno)));
}

Descriptor::~Descriptor() {
  const int pending = errno;  // A caller may be about to report it.
  if (number_ >= 0) close(number_);
  errno = pending;
}

Mapping::Mapping(const Descriptor& file, std::size_t size)
    : bytes_(map_pages(size, MAP_SHARED | MAP_POPULATE, file.get())) {}

Mapping::Mapping(std::size_t size) : bytes_(map_pages(size, MAP_PRIVATE | MAP_ANONYMOUS, -1)) {}

Mapping::~Mapping() {
  munmap(bytes_.data(), bytes_.size());
}

}  // namespace warmsolve
