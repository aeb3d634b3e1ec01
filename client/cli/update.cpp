// Gives a named session the values of a file. Only values travel, so they must be in the upload's order.

#include <utility>

#include "client/cli/commands.hpp"
#include "client/cli/inputs.hpp"
#include "client/cli/layout.hpp"
#include "client/cli/sorted_rows.hpp"

namespace warmsolve::cli {
namespace {

/// One of a session's two matrices.
struct Target {
  std::string name;
  const v1::Shape& shape;
  std::function<bool(const MatrixView&)> has_pattern_of;
};

bool matches(const MatrixFile& file, const Target& target) {
  if (target.shape.index_type() == v1::INDEX_TYPE_INT32) return target.has_pattern_of(file.view({}));
  const auto widened = [](const std::vector<io::Index>& indices) {
    return std::vector<std::int64_t>(indices.begin(), indices.end());
  };
  const io::SparseMatrix& matrix = file.matrix;
  return target.has_pattern_of(view_matrix(file.view({}).layout, matrix.rows, matrix.columns,
                                           widened(matrix.row_indices), widened(matrix.column_indices), {}));
}

std::string difference(std::int64_t entries, const Target& target) {
  const std::int64_t expected = target.shape.entries();
  if (target.shape.layout() != v1::LAYOUT_CSR) {
    return fmt::format(
        "{} was uploaded by a program, as {} with {}, and needs those very indices in that order",
        target.name, choice_name(target.shape.layout()), counted(expected, "entry", "entries"));
  }
  if (entries == expected) {
    return fmt::format("this matrix and {} both have {}, but not in the same places", target.name,
                       counted(expected, "entry", "entries"));
  }
  return fmt::format("this matrix has {}, but {} has {}{}", counted(entries, "entry", "entries"), target.name,
                     grouped(expected),
                     entries < expected ? " (one that has become zero must stay stored)" : "");
}

/// Tries the file's own order, which a program may have uploaded, and then that of `warmsolve upload`.
void put_in_order(MatrixFile& file, const Target& target) {
  if (matches(file, target)) return;
  file.matrix = with_sorted_rows(std::move(file.matrix));
  if (matches(file, target)) return;
  const std::int64_t entries = std::ssize(file.matrix.values);
  file.matrix = with_sorted_rows(std::move(file.matrix), StoredZeros::drop);
  if (matches(file, target)) return;
  throw io::Error(file.path, "the pattern differs: {}; for a new pattern, use warmsolve upload --replace",
                  difference(entries, target));
}

OwnedNumbers values_for(const Target& target, std::optional<MatrixFile> file) {
  if (!file) return {};
  const v1::ScalarType type = target.shape.scalar_type();
  file->check_fits(target.shape.rows(), target.shape.columns(), type, target.name);
  const Activity ordering("ordering the values of " + file->path);
  if (is_dense(target.shape.layout())) {
    file->make_dense(target.shape.layout());
  } else {
    file->make_sparse();
    put_in_order(*file, target);
  }
  return file->take_values(is_single(type));
}

}  // namespace

Outcome update(const Arguments& arguments) {
  const std::string& name = arguments.system;
  if (!name.starts_with('@')) {
    throw io::Error(name, "expected a named session, as in: warmsolve update @NAME FILE");
  }
  if (!arguments.new_values && !arguments.pc_matrix) {
    throw io::Error(name, "give a FILE of new values, or --pc-matrix FILE, or both");
  }
  std::optional<MatrixFile> file;
  std::optional<MatrixFile> second_file;
  if (arguments.new_values) file.emplace(*arguments.new_values, arguments.petsc_scalar);
  if (arguments.pc_matrix) second_file.emplace(*arguments.pc_matrix, arguments.petsc_scalar);

  const Session session = connect(arguments).open(name);
  const v1::SessionInfo info = session.describe();
  if (info.pattern_key().empty() && !is_dense(info.shape().layout())) {
    throw io::Error(name, "its upload gave no pattern key, so a file's pattern cannot be checked against it");
  }
  if (second_file && !info.has_preconditioning()) {
    throw io::Error("--pc-matrix", "{} was uploaded without one; use warmsolve upload --replace", name);
  }
  const OwnedNumbers values =
      values_for({name, info.shape(), std::bind_front(&Session::has_pattern_of, session)}, std::move(file));
  const OwnedNumbers second_values =
      values_for({"the --pc-matrix of " + name, info.preconditioning(),
                  std::bind_front(&Session::has_preconditioning_pattern_of, session)},
                 std::move(second_file));

  Activity updating("updating " + name);
  return Updated{
      session.update(values.view, {.setup = arguments.setup,
                                   .preconditioning_values = second_values.view,
                                   .path = arguments.path,
                                   .control = updating.control(deadline_after(arguments.timeout_seconds))}),
      name};
}

}  // namespace warmsolve::cli
