#pragma once

#include <google/protobuf/message_lite.h>
#include <grpcpp/support/byte_buffer.h>

#include <cstddef>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "proto/posix.hpp"

// The messages of Links.Open, with their `data` kept out of protobuf's strings: parsing and serialising those
// would copy every byte twice more, into fresh pages.
namespace warmsolve {

inline constexpr const char* kOpenLinkMethod = "/warmsolve.v1.Links/Open";
inline constexpr const char* kClientSecretKey = "warmsolve-client";

/// Up to kChunkBytes, which gRPC may hold for longer than the call that sent them.
struct Chunk {
  std::shared_ptr<void> owner;
  std::span<std::byte> bytes;
};

/// Recycles the memory of chunks. Make it with std::make_shared. Thread-safe.
class ChunkPool : public std::enable_shared_from_this<ChunkPool> {
 public:
  explicit ChunkPool(std::size_t chunks);

  /// Page-aligned.
  [[nodiscard]] std::span<std::byte> arena() const { return arena_.bytes(); }

  /// From the heap, once the arena has run out.
  Chunk take(std::size_t size);

 private:
  Mapping arena_;
  std::mutex mutex_;  ///< Guards spare_.
  std::vector<std::byte*> spare_;
};

/// The encoding of a LinkRequest or LinkReply, with the chunk as its `data`.
grpc::ByteBuffer pack(const google::protobuf::MessageLite& message, const Chunk& data = {});

/// The `data` of a message, where gRPC received it.
class PackedData {
 public:
  /// Parses the rest of a LinkRequest or LinkReply into `message`. False if it is malformed. `data` is only
  /// found at the front, where protobuf's own encoders put it.
  [[nodiscard]] bool unpack(const grpc::ByteBuffer& packed, google::protobuf::MessageLite& message);

  [[nodiscard]] std::size_t size() const { return size_; }
  void copy_to(std::span<std::byte> target) const { read(start_, target.first(size_)); }

 private:
  void read(std::size_t offset, std::span<std::byte> target) const;

  std::vector<grpc::Slice> slices_;
  std::size_t start_ = 0;
  std::size_t size_ = 0;
};

}  // namespace warmsolve
