#include "client/io/read.hpp"

#include <string>
#include <utility>

#include "client/io/market.hpp"
#include "client/io/npy.hpp"
#include "client/io/npz.hpp"

namespace warmsolve::io {
namespace {

using namespace std::string_view_literals;

struct Contents {
  Array array;
  std::optional<DenseBlock> rhs;
};

/// Formats that users bring and that have no reader, by their first bytes.
constexpr std::pair<std::string_view, std::string_view> kUnreadFormats[] = {
    {"\0\x12\x7b"sv, "PETSc binary"},
    {"\0\0\0\0\0\x12\x7b"sv, "PETSc binary"},
    {"MATLAB ", "MATLAB .mat"},
    {"\x89HDF", "HDF5"},
};

Array read_member(Source& source) {
  const std::string_view start = source.peek(8);
  if (start.empty()) throw Error(source.name(), "the file is empty");
  for (const auto& [magic, format] : kUnreadFormats) {
    if (start.starts_with(magic)) {
      throw Error(source.name(), "{} files are not supported yet; save it as Matrix Market, .npz or .npy",
                  format);
    }
  }
  if (!start.starts_with(kNpyMagic)) return read_market(source);
  Array block = read_npy_block(source);
  check_finite(block, source.name());
  return block;
}

/// A SuiteSparse archive holds NAME/NAME.mtx, perhaps NAME/NAME_b.mtx, and other files that play no part.
Contents read_collection_archive(Source& source, const std::string& name) {
  std::optional<Array> matrix;
  std::optional<DenseBlock> rhs;
  do {
    const std::filesystem::path member = source.member();
    const std::string folder = member.parent_path().filename();
    if (member.filename() == folder + ".mtx") {
      if (matrix) throw Error(source.name(), "the archive holds a second matrix; unpack it and name one");
      matrix = read_member(source);
    } else if (member.filename() == folder + "_b.mtx") {
      rhs = to_dense(read_member(source), source.name());
    }
  } while (source.next_member());
  if (!matrix) throw Error(name, "the archive holds no NAME/NAME.mtx; unpack it and name the matrix's file");
  return {std::move(*matrix), std::move(rhs)};
}

void open_first_member(Source& source, const std::filesystem::path& path) {
  if (!source.next_member()) throw Error(path.native(), "the file is empty");
}

Contents read_opened(Source& source, const std::filesystem::path& path) {
  if (source.container() == Container::none) return {read_member(source)};
  if (source.container() == Container::tar) return read_collection_archive(source, path);
  Contents contents{read_npz(source, path)};
  check_finite(contents.array, path.native());
  return contents;
}

Contents read_contents(const std::filesystem::path& path, const Progress& progress) {
  Source source(path, progress);
  open_first_member(source, path);
  return read_opened(source, path);
}

}  // namespace

SystemFile read_system(const std::filesystem::path& path, const Progress& progress) {
  Contents contents = read_contents(path, progress);
  return {to_sparse(std::move(contents.array), path.native()), std::move(contents.rhs)};
}

SystemFile read_operator(const std::filesystem::path& path, const Progress& progress) {
  Source source(path, progress);
  open_first_member(source, path);
  if (source.container() == Container::none && source.peek(kNpyMagic.size()) == kNpyMagic)
    return {.dense = read_npy_matrix(source)};
  Contents contents = read_opened(source, path);
  if (auto* block = std::get_if<DenseBlock>(&contents.array))
    return {.rhs = std::move(contents.rhs), .dense = to_dense_matrix(std::move(*block))};
  return {std::get<SparseMatrix>(std::move(contents.array)), std::move(contents.rhs)};
}

DenseBlock read_block(const std::filesystem::path& path, const Progress& progress) {
  Contents contents = read_contents(path, progress);
  return contents.rhs ? std::move(*contents.rhs) : to_dense(std::move(contents.array), path.native());
}

}  // namespace warmsolve::io
