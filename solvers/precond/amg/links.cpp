#include "solvers/precond/amg/links.hpp"

#include <optional>

#include "solvers/matrix/column_union.hpp"
#include "solvers/matrix/rearrange.hpp"
#include "solvers/precond/amg/values.hpp"
#include "solvers/precond/block_size.hpp"

namespace warmsolve::solvers::WS_FIELD {
namespace {

/// 1 if the row's entries in its own field, or those in the others, sum to zero by themselves; -1 if not, as
/// when one operator is cut in two; 0 if it has no entries in other fields.
WS_KERNEL int vote_on_fields(const CsrView& a, const Numbering& columns, Index i, int fields) {
  Scalar own = 0;
  Scalar foreign = 0;
  double foreign_sizes = 0;
  for (Index e = a.begin(i); e < a.end(i); ++e) {
    const bool within = (columns.global(a.indices[e]) - columns.global(i)) % fields == 0;
    (within ? own : foreign) += a.values[e];
    if (!within) foreign_sizes += magnitude(a.values[e]);
  }
  if (foreign_sizes == 0) return 0;
  return std::min(magnitude(own), magnitude(foreign)) <= 1e-5 * foreign_sizes ? 1 : -1;
}

/// Nothing if a link that is not zero lacks its mirror image.
std::optional<Buffer<Index>> find_mirrors(Queue& queue, const Csr& matrix, const Pattern& ghost_rows,
                                          const Field* own_field) {
  const WithGhosts fields(queue, matrix.halo, own_field);
  Buffer<Index> mirrors(queue, matrix.entries());
  const auto lacking = filled<Index>(queue, 1, 0);
  for_each_team(
      queue, matrix.rows, matrix.row_team(),
      [a = matrix.view(), ghosts = ghost_rows.pattern_view(), own = matrix.entries(), field = fields.data(),
       mirror = mirrors.data(), lacking = lacking.data()] WS_KERNEL(Index i, const Team& team) {
        for (Index e = a.begin(i) + team.lane; e < a.end(i); e += team.size) {
          const Index j = a.indices[e];
          const bool within = field == nullptr || field[i] == field[j];
          const Index found = !within ? kNoLink : j < a.rows ? a.find(j, i) : ghosts.find(j - a.rows, i);
          mirror[e] = found == kNoLink || j < a.rows ? found : own + found;
          for (int k = 0; within && found == kNoLink && k < a.height * a.width; ++k) {
            if (a.block(e)[k] != 0 && atomic_load(lacking) == 0) atomic_store(lacking, 1);
          }
        }
      });
  if (!on_all_ranks(queue, read(queue, lacking.data()) == 0)) return std::nullopt;
  return mirrors;
}

Pattern symmetric_pattern(Queue& queue, const Pattern& given) {
  const Pattern transposed = transpose(queue, given).pattern;
  const HaloPointer halo = given.halo ? united(queue, *given.halo, *transposed.halo) : nullptr;
  const Pattern pattern = renumbered(queue, given, halo);
  const Pattern mirrored = renumbered(queue, transposed, halo);
  Pattern result{pattern.rows, pattern.columns, pattern.height, pattern.width, {}, {}, halo};
  unite_columns(queue, result, pattern.row_team(), pattern.mean_length(),
                [a = pattern.pattern_view(), b = mirrored.pattern_view()] WS_KERNEL(Index i, const Team& team,
                                                                                    const ColumnSet& set) {
                  for (Index e = a.begin(i) + team.lane; e < a.end(i); e += team.size)
                    set.insert(a.indices[e]);
                  for (Index e = b.begin(i) + team.lane; e < b.end(i); e += team.size)
                    set.insert(b.indices[e]);
                });
  return result;
}

Csr spread_over(Queue& queue, const Csr& matrix, const Pattern& wider) {
  Csr result = on_pattern(queue, wider);
  const Pattern given = renumbered(queue, matrix, wider.halo);
  change_values(queue, result,
                [a = given.view_with(matrix.values.data())] WS_KERNEL(Index i, Index j, const Scalar&) {
                  return value_at(a, i, j);
                });
  return result;
}

}  // namespace

int count_fields(const SetupRequest& request) {
  const auto votes =
      poll_rows(request.queue, request.matrix,
                [] WS_KERNEL(const CsrView& a, const Numbering& columns, Index i, int fields) -> int {
                  return vote_on_fields(a, columns, i, fields);
                });
  for (int fields = kMaxBlockSize; fields > 1; --fields) {
    if (request.options.block_size.value_or(fields) == fields && votes[fields - 1] > 0.1 * votes[0])
      return fields;
  }
  return 1;
}

void pair_links(Queue& queue, Csr& matrix, const Field* field, Links& links) {
  if (links.widened) matrix = spread_over(queue, matrix, links.pattern);
  for (bool widened = false; links.pattern.rows == 0; widened = true) {
    GhostRows ghost_rows = plan_ghost_rows(queue, matrix.halo, matrix);
    if (auto mirrors = find_mirrors(queue, matrix, ghost_rows.pattern, field)) {
      links = {matrix.pattern(), std::move(*mirrors), std::move(ghost_rows), widened};
    } else {
      matrix = spread_over(queue, matrix, symmetric_pattern(queue, matrix));
    }
  }
}

}  // namespace warmsolve::solvers::WS_FIELD
