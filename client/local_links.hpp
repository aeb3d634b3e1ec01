#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "client/local_link.hpp"
#include "client/thread_pool.hpp"
#include "proto/address.hpp"

namespace warmsolve::detail {

inline constexpr std::size_t kLongestReply = std::numeric_limits<std::int32_t>::max();

/// The links to a daemon on this host, and the regions that they share. Thread-safe.
class LocalLinks final : public Links, public std::enable_shared_from_this<LocalLinks> {
 public:
  /// Null if no daemon of this user's offers shared memory at this address.
  static std::shared_ptr<LocalLinks> open(const Address& address);

  explicit LocalLinks(FrameSocket trunk);

  [[nodiscard]] std::size_t least_scratch_bytes() const override;
  [[nodiscard]] std::optional<v1::Range> locate(Bytes array) const override;

  /// A region is released with the last copy of its pointer.
  std::shared_ptr<Region> allocate(std::size_t size);
  std::shared_ptr<Region> allocate_on_device(std::size_t size);
  std::shared_ptr<Region> make_region(LocalLink& link, const v1::LinkRequest& request, std::size_t size);

  /// On several threads if it is large: one alone moves a tenth of what the bus to a GPU does.
  void copy(std::span<std::byte> to, Bytes from);

 private:
  std::unique_ptr<Link> open_link() override;
  void release(std::uint64_t region) noexcept;

  ThreadPool copiers_;

  std::mutex trunk_mutex_;
  FrameSocket trunk_;  ///< Only ever asked for branches, so it is never busy for long.

  mutable std::mutex regions_mutex_;
  std::map<const std::byte*, const Region*> regions_;  ///< By their first byte.
};

}  // namespace warmsolve::detail
