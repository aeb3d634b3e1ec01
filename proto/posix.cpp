#include "proto/posix.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace warmsolve {

void throw_errno(ErrorCode code, std::string_view action) {
  throw Error(code, fmt::format("{}: {}", action, std::generic_category().message(errno)));
}

Descriptor::~Descriptor() {
  const int pending = errno;  // A caller may be about to report it.
  if (number_ >= 0) close(number_);
  errno = pending;
}

Mapping::Mapping(const Descriptor& file, std::size_t size) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file.get(), 0);
  if (start == MAP_FAILED) throw_errno(ErrorCode::out_of_resources, "cannot map shared memory");
  bytes_ = {static_cast<std::byte*>(start), size};
}

Mapping::~Mapping() {
  munmap(bytes_.data(), bytes_.size());
}

}  // namespace warmsolve
