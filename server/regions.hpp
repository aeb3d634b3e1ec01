#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <thread>

#include "server/core.hpp"
#include "warmsolve/v1/local.pb.h"

namespace warmsolve::server {

/// Memory that is shared with one client and registered with the device. The client can change it at any
/// time, so it holds numbers only.
class Region;

/// Makes regions, and frees them on a thread of its own: unregistering waits for whatever the GPU is running.
/// It must outlive them. Thread-safe.
class RegionPool {
 public:
  explicit RegionPool(Core& core);
  RegionPool(const RegionPool&) = delete;
  RegionPool& operator=(const RegionPool&) = delete;
  ~RegionPool();

  /// Sets `file` to the descriptor for the client.
  std::shared_ptr<Region> make(std::size_t size, Descriptor& file);

 private:
  void free_retired(const std::stop_token& stop);

  Core& core_;
  std::mutex mutex_;                             ///< Guards the next two.
  std::deque<std::unique_ptr<Region>> retired_;  ///< The front is null while it is being freed.
  std::condition_variable_any changed_;
  std::jthread thread_;
};

/// Bytes of a region, which lasts at least as long as this.
struct RegionBytes {
  std::shared_ptr<Region> region;
  std::span<std::byte> bytes;
};

/// One client's regions. Thread-safe; its members throw Errors.
class RegionTable {
 public:
  std::uint64_t add(std::shared_ptr<Region> region);
  void release(std::uint64_t id);

  /// `name` is the vector's, for messages.
  [[nodiscard]] RegionBytes resolve(const v1::Range& range, std::string_view name,
                                    std::size_t alignment) const;

 private:
  mutable std::mutex mutex_;  ///< Guards what follows.
  std::uint64_t next_id_ = 1;
  std::map<std::uint64_t, std::shared_ptr<Region>> regions_;
};

}  // namespace warmsolve::server
