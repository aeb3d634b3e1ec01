#include "proto/chunks.hpp"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <string>

#include "proto/wire.hpp"

namespace warmsolve {
namespace {

constexpr std::uint8_t kDataTag = 0x0a;  // Field 1, with a length.
using DataHeader = std::array<std::uint8_t, 6>;

}  // namespace

ChunkPool::ChunkPool(std::size_t chunks) : arena_(chunks * kChunkBytes) {
  for (std::size_t k = chunks; k-- > 0;) spare_.push_back(&arena()[k * kChunkBytes]);
}

Chunk ChunkPool::take(std::size_t size) {
  std::unique_lock lock(mutex_);
  if (spare_.empty()) {
    lock.unlock();
    const auto heap = std::make_shared<std::vector<std::byte>>(size);
    return {heap, *heap};
  }
  std::byte* start = spare_.back();
  spare_.pop_back();
  lock.unlock();
  const auto give_back = [pool = shared_from_this()](std::byte* used) {
    const std::lock_guard guard(pool->mutex_);
    pool->spare_.push_back(used);
  };
  return {std::shared_ptr<std::byte>(start, give_back), {start, size}};
}

grpc::ByteBuffer pack(const google::protobuf::MessageLite& message, const Chunk& data) {
  const grpc::Slice rest(message.SerializeAsString());
  if (data.bytes.empty()) return {&rest, 1};
  DataHeader header{kDataTag};
  const std::uint8_t* end = google::protobuf::io::CodedOutputStream::WriteVarint32ToArray(
      static_cast<std::uint32_t>(data.bytes.size()), &header[1]);
  const auto let_go = [](void* kept) { delete static_cast<Chunk*>(kept); };
  const std::array slices{grpc::Slice(header.data(), end - header.data()),
                          grpc::Slice(data.bytes.data(), data.bytes.size(), let_go, new Chunk(data)), rest};
  return {slices.data(), slices.size()};
}

bool PackedData::unpack(const grpc::ByteBuffer& packed, google::protobuf::MessageLite& message) {
  if (!packed.Dump(&slices_).ok()) return false;
  DataHeader header{};
  read(0, std::as_writable_bytes(std::span(header)));
  start_ = size_ = 0;
  if (header[0] == kDataTag) {
    google::protobuf::io::CodedInputStream input(&header[1], static_cast<int>(header.size()) - 1);
    std::uint32_t size = 0;
    if (!input.ReadVarint32(&size)) return false;
    start_ = 1 + input.CurrentPosition();
    size_ = size;
  }
  if (start_ + size_ > packed.Length()) return false;
  std::string rest(packed.Length() - start_ - size_, '\0');
  read(start_ + size_, std::as_writable_bytes(std::span(rest)));
  return message.ParseFromString(rest);
}

void PackedData::read(std::size_t offset, std::span<std::byte> target) const {
  for (const grpc::Slice& slice : slices_) {
    const std::size_t skipped = std::min(offset, slice.size());
    const std::size_t size = std::min(slice.size() - skipped, target.size());
    if (size > 0) std::memcpy(target.data(), slice.begin() + skipped, size);
    offset -= skipped;
    target = target.subspan(size);
  }
}

}  // namespace warmsolve
