#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "client/solve_plan.hpp"
#include "proto/address.hpp"
#include "proto/frame_socket.hpp"
#include "warmsolve/v1/local.pb.h"

namespace warmsolve::detail {

/// Memory that is mapped both here and in the daemon.
struct Region {
  Region(std::uint64_t number, const Descriptor& file, std::size_t size) : id(number), mapping(file, size) {}

  std::uint64_t id;
  Mapping mapping;
};

/// The shared-memory path to a daemon. Thread-safe: each concurrent call has a connection of its own.
class LocalLink : public std::enable_shared_from_this<LocalLink> {
 public:
  /// Null if no daemon of this user's offers shared memory at this address.
  static std::shared_ptr<LocalLink> open(const Address& address);

  explicit LocalLink(FrameSocket trunk) : trunk_(std::move(trunk)) {}

  /// solve() uses the region in place. It is released with the last copy of the pointer.
  std::shared_ptr<Region> allocate(std::size_t size);

  v1::SolveReport solve(const SolvePlan& plan);

 private:
  struct Lane {
    FrameSocket socket;
    bool spin = false;
    std::unique_ptr<Region> staging;  ///< For vectors in ordinary memory. Kept for the next solve.
    /// No request is unanswered, no solve is half sent and nobody has hung up.
    bool reusable = true;
  };
  class Loan;

  Lane take_lane();
  void give_back(Lane lane);
  static v1::LocalReply exchange(Lane& lane, const v1::LocalRequest& request, const SolvePlan* plan = nullptr,
                                 Descriptor* passed = nullptr);
  static std::unique_ptr<Region> make_region(Lane& lane, std::size_t size);
  void release(std::uint64_t region) noexcept;
  std::optional<v1::Range> locate(std::span<const std::byte> bytes);
  v1::SolveReport solve_part(Lane& lane, Part& part, const SolvePlan& plan);

  std::mutex trunk_mutex_;
  FrameSocket trunk_;  ///< Only ever asked for branches, so it is never busy for long.

  std::mutex mutex_;  ///< Guards what follows.
  std::vector<Lane> idle_lanes_;
  std::map<const std::byte*, const Region*> regions_;  ///< The callers' own, by their first byte.
};

}  // namespace warmsolve::detail
