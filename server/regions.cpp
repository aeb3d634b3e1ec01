#include "server/regions.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <optional>

namespace warmsolve::server {
namespace {

constexpr std::string_view kPurpose = "a shared region";

/// A client that could shrink the file would fault the daemon.
Descriptor sealed_file(std::size_t size) {
  Descriptor file(memfd_create("warmsolve", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || ftruncate(file.get(), static_cast<off_t>(size)) != 0 ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    throw_errno(ErrorCode::out_of_resources, "cannot make shared memory");
  }
  return file;
}

Error no_such_region(std::uint64_t id) {
  return {ErrorCode::invalid_input, fmt::format("this connection has no region {}", id)};
}

}  // namespace

class Region {
 public:
  Region(Core& core, std::size_t size, Descriptor& file)
      : device_(core.device), size_(size), reservation_(core.host_memory) {
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    const std::size_t whole_pages = (size + page - 1) / page * page;
    reservation_.grow_to(whole_pages, kPurpose);
    file = sealed_file(whole_pages);
    pages_ = mapping_.emplace(file, whole_pages).bytes();
    device_.register_host_memory(pages_);
  }
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region() { device_.unregister_host_memory(pages_); }

  [[nodiscard]] std::span<std::byte> bytes() const { return pages_.first(size_); }

 private:
  solvers::Device& device_;
  std::size_t size_;
  Reservation reservation_;
  std::optional<Mapping> mapping_;
  std::span<std::byte> pages_;
};

RegionPool::RegionPool(Core& core)
    : core_(core), thread_([this](const std::stop_token& stop) { free_retired(stop); }) {}

RegionPool::~RegionPool() = default;

std::shared_ptr<Region> RegionPool::make(std::size_t size, Descriptor& file) {
  if (size == 0) throw Error(ErrorCode::invalid_input, "a shared region cannot be empty");
  HostBudget& budget = core_.host_memory;
  budget.check_could_fit(size, kPurpose);
  {
    // Memory that has been released but is not yet freed is no reason to refuse.
    std::unique_lock lock(mutex_);
    changed_.wait(lock,
                  [&] { return retired_.empty() || std::cmp_less(size, budget.limit() - budget.used()); });
  }
  return {std::make_unique<Region>(core_, size, file).release(), [this](Region* region) {
            const std::lock_guard lock(mutex_);
            retired_.emplace_back(region);
            changed_.notify_all();
          }};
}

void RegionPool::free_retired(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return !retired_.empty(); })) {
    std::unique_ptr<Region> region = std::move(retired_.front());
    lock.unlock();
    region.reset();
    lock.lock();
    retired_.pop_front();
    changed_.notify_all();
  }
}

std::uint64_t RegionTable::add(std::shared_ptr<Region> region) {
  const std::lock_guard lock(mutex_);
  regions_.emplace(next_id_, std::move(region));
  return next_id_++;
}

void RegionTable::release(std::uint64_t id) {
  const std::lock_guard lock(mutex_);
  if (regions_.erase(id) == 0) throw no_such_region(id);
}

RegionBytes RegionTable::resolve(const v1::Range& range, std::string_view name, std::size_t alignment) const {
  const std::lock_guard lock(mutex_);
  const auto entry = regions_.find(range.region());
  if (entry == regions_.end()) throw no_such_region(range.region());
  const std::span<std::byte> whole = entry->second->bytes();
  if (range.offset() > whole.size() || range.bytes() > whole.size() - range.offset()) {
    throw Error(ErrorCode::invalid_input,
                fmt::format("{}, {} bytes at offset {}, runs past the end of region {}, which has {}", name,
                            range.bytes(), range.offset(), range.region(), whole.size()));
  }
  if (range.offset() % alignment != 0) {
    throw Error(ErrorCode::invalid_input, fmt::format("the offset of {}, {}, is not a multiple of {}", name,
                                                      range.offset(), alignment));
  }
  return {entry->second, whole.subspan(range.offset(), range.bytes())};
}

}  // namespace warmsolve::server
