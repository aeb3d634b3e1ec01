// After the header, each variable is a 32-bit type, a 32-bit length and that many bytes.

#include "client/io/matlab_check.hpp"

#include <zlib.h>

#include <bit>
#include <memory>

#include "client/io/binary.hpp"

namespace warmsolve::io {
namespace {

constexpr std::int64_t kCompressed = 15;

/// Adds what the variable unpacks to to `bytes`.
bool is_whole(Source& source, std::int64_t length, bool compressed, std::size_t& bytes) {
  bytes += length;
  z_stream stream{};
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ending(&stream, inflateEnd);
  int status = inflateInit(&stream);
  std::vector<char> packed(kBlockBytes);
  std::vector<Bytef> unpacked(kBlockBytes);
  for (; length > 0; length -= kBlockBytes) {
    packed.resize(std::min<std::int64_t>(length, kBlockBytes));
    if (source.read(packed) < packed.size()) return false;
    stream.next_in = reinterpret_cast<Bytef*>(packed.data());
    stream.avail_in = packed.size();
    while (compressed && status == Z_OK && stream.avail_in > 0) {
      stream.next_out = unpacked.data();
      stream.avail_out = unpacked.size();
      status = inflate(&stream, Z_NO_FLUSH);
    }
  }
  bytes += stream.total_out;
  return !compressed || status == Z_STREAM_END;
}

}  // namespace

std::size_t check_matlab_variables(Source& source) {
  std::string header(kMatlabHeaderBytes, '\0');
  source.read(header);
  if (header.ends_with("\2IM")) return SIZE_MAX;
  std::size_t bytes = 0;
  const bool swapped = header.ends_with("IM") != (std::endian::native == std::endian::little);
  for (int variable = 1; !source.peek(1).empty(); ++variable) {
    struct {
      std::vector<std::int64_t> values;
    } tag;
    read_binary<std::uint32_t>(source, 2, swapped, tag);
    if (tag.values.size() < 2 || !is_whole(source, tag.values[1], tag.values[0] == kCompressed, bytes)) {
      throw Error(source.name(), "the file is damaged or cut short (in variable {})", variable);
    }
  }
  return bytes;
}

}  // namespace warmsolve::io
