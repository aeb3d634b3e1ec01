#include "client/io/read.hpp"

#include <string>
#include <utility>

#include "client/io/columns.hpp"
#include "client/io/market.hpp"
#include "client/io/matlab.hpp"
#include "client/io/npy.hpp"
#include "client/io/npz.hpp"
#include "client/io/petsc.hpp"

namespace warmsolve::io {
namespace {

constexpr std::size_t kBannerReach = 4096;

/// Text with no banner can be vectors. As a matrix, it would not say how its numbers are meant.
enum class Wanted { matrix, vectors };

/// For the binary formats. Text is checked as it is read, so as to name the line.
Contents finite(Contents contents, const std::string& name) {
  std::visit([&](const auto& array) { check_finite(array, name); }, contents.array);
  if (contents.rhs) check_finite(*contents.rhs, "the right-hand side in " + name);
  if (contents.guess) check_finite(*contents.guess, "the guess in " + name);
  return contents;
}

Array read_text(Source& source, Wanted wanted) {
  if (const std::string_view mark = source.peek(2); mark == "\xFF\xFE" || mark == "\xFE\xFF") {
    source.decode_utf16();
  }
  const std::string_view start = source.peek(kBannerReach);
  if (start.empty()) throw Error(source.name(), "the file is empty");
  if (start.find('\0') != std::string_view::npos) {
    throw Error(source.name(),
                "this is neither text nor a .npy, .npz, .mat (version 5 or later) or PETSc binary file");
  }
  if (wanted == Wanted::vectors && !is_market(start)) return read_columns(source);
  return read_market(source);
}

Contents read_member(Source& source, Wanted wanted, PetscScalar scalar) {
  const std::string_view start = source.peek(kMatlabHeaderBytes);
  if (start.starts_with(kNpyMagic)) return finite({read_npy_block(source)}, source.name());
  if (is_petsc(start)) return finite(read_petsc(source, scalar), source.name());
  if (is_matlab(start)) return finite(read_matlab(source), source.name());
  return {read_text(source, wanted)};
}

/// A SuiteSparse archive holds NAME/NAME.mtx, perhaps NAME_b.mtx and NAME_guess.mtx beside it, and other
/// files that play no part.
Contents read_collection_archive(Source& source, const std::string& name) {
  Contents contents;
  bool found = false;
  do {
    const std::filesystem::path member = source.member();
    const std::string folder = member.parent_path().filename();
    if (member.filename() == folder + ".mtx") {
      if (std::exchange(found, true)) {
        throw Error(source.name(), "the archive holds a second matrix; unpack it and name one");
      }
      contents.array = read_text(source, Wanted::matrix);
    } else if (member.filename() == folder + "_b.mtx") {
      contents.rhs = to_dense(read_market(source), source.name());
    } else if (member.filename() == folder + "_guess.mtx") {
      contents.guess = to_dense(read_market(source), source.name());
    }
  } while (source.next_member());
  if (!found) throw Error(name, "the archive holds no NAME/NAME.mtx; unpack it and name the matrix's file");
  return contents;
}

void open_first_member(Source& source, const std::filesystem::path& path) {
  if (!source.next_member()) throw Error(path.native(), "the file is empty");
}

Contents read_opened(Source& source, const std::filesystem::path& path, Wanted wanted, PetscScalar scalar) {
  if (source.container() == Container::none) return read_member(source, wanted, scalar);
  if (source.container() == Container::tar) return read_collection_archive(source, path);
  return finite({read_npz(source, path)}, path);
}

Contents read_contents(const std::filesystem::path& path, const Progress& progress, Wanted wanted,
                       PetscScalar scalar) {
  Source source(path, progress);
  open_first_member(source, path);
  return read_opened(source, path, wanted, scalar);
}

}  // namespace

SystemFile read_system(const std::filesystem::path& path, const Progress& progress, PetscScalar scalar) {
  Contents contents = read_contents(path, progress, Wanted::matrix, scalar);
  return {to_sparse(std::move(contents.array), path.native()), std::move(contents.rhs)};
}

SystemFile read_operator(const std::filesystem::path& path, const Progress& progress, PetscScalar scalar) {
  Source source(path, progress);
  open_first_member(source, path);
  if (source.container() == Container::none && source.peek(kNpyMagic.size()) == kNpyMagic)
    return {.dense = read_npy_matrix(source)};
  Contents contents = read_opened(source, path, Wanted::matrix, scalar);
  if (auto* block = std::get_if<DenseBlock>(&contents.array))
    return {.rhs = std::move(contents.rhs), .dense = to_dense_matrix(std::move(*block))};
  return {std::get<SparseMatrix>(std::move(contents.array)), std::move(contents.rhs)};
}

DenseBlock read_block(const std::filesystem::path& path, const Progress& progress, PetscScalar scalar) {
  Contents contents = read_contents(path, progress, Wanted::vectors, scalar);
  return contents.rhs ? std::move(*contents.rhs) : to_dense(std::move(contents.array), path.native());
}

DenseBlock read_guess(const std::filesystem::path& path, const Progress& progress, PetscScalar scalar) {
  Contents contents = read_contents(path, progress, Wanted::vectors, scalar);
  if (contents.guess) return std::move(*contents.guess);
  if (contents.rhs)
    throw Error(path.native(), "this file holds a matrix and a right-hand side, but no guess");
  return to_dense(std::move(contents.array), path.native());
}

}  // namespace warmsolve::io
