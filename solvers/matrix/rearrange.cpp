#include "solvers/matrix/rearrange.hpp"

#include "solvers/device/groups.hpp"
#include "solvers/matrix/column_union.hpp"

namespace warmsolve::solvers::WS_FIELD {
namespace {

/// A group for each column that the rank owns, of its own entries and then the arrivals.
Groups sort_into_columns(Queue& queue, const Pattern& pattern, const Buffer<Index>& arrivals) {
  const Index entries = pattern.entries();
  const Index owned = pattern.owned_columns();
  if (!pattern.halo) return sort_into_groups(queue, pattern.indices.data(), entries, owned);
  const auto columns =
      tabulate<Index>(queue, entries + arrivals.size(),
                      [=, own = pattern.indices.data(), other = arrivals.data()] WS_KERNEL(Index e) {
                        return e >= entries ? other[e - entries] : own[e] < owned ? own[e] : -1;
                      });
  return sort_into_groups(queue, columns.data(), static_cast<Index>(columns.size()), owned);
}

/// That of groups of `size` neighbouring items.
HaloPointer halo_of_nodes(Queue& queue, const HaloPointer& halo, int size) {
  if (!halo) return nullptr;
  std::vector<Index> nodes = halo->ghosts;
  for (Index& node : nodes) node /= size;
  return make_halo(queue, halo->partition.regrouped(1, size), std::move(nodes));
}

}  // namespace

Transposition transpose(Queue& queue, const Pattern& pattern) {
  Arrivals arrivals = pattern.halo ? send_to_columns(queue, pattern) : Arrivals{};
  Groups columns = sort_into_columns(queue, pattern, arrivals.columns);
  const Index own = pattern.entries();
  const Buffer<Index> entry_rows(queue, own);
  Index* row_of = entry_rows.data();
  for_each_team(queue, pattern.rows, pattern.row_team(),
                [=, a = pattern.pattern_view()] WS_KERNEL(Index i, const Team& team) {
                  for (Index e = a.begin(i) + team.lane; e < a.end(i); e += team.size) row_of[e] = i;
                });
  const Index rows = pattern.owned_columns();
  auto indices =
      tabulate<Index>(queue, pattern.halo ? read(queue, columns.offsets.data() + rows) : own,
                      [=, source = columns.members.data(), other = arrivals.rows.data()] WS_KERNEL(Index e) {
                        return source[e] < own ? row_of[source[e]] : other[source[e] - own];
                      });
  return {Pattern{rows, arrivals.halo ? arrivals.halo->size() : pattern.rows, pattern.width, pattern.height,
                  std::move(columns.offsets), std::move(indices), arrivals.halo},
          std::move(columns.members), std::move(arrivals.imports)};
}

Csr adjoint(Queue& queue, const Csr& matrix, const Transposition& transposition) {
  const CsrView a = matrix.view();
  const Index* source = transposition.source.data();
  const int area = a.height * a.width;
  const Buffer<Scalar> imported = transposition.imports.fetch(queue, matrix);
  return {transposition.pattern,
          tabulate<Scalar>(queue, Count{transposition.pattern.entries()} * area,
                           [=, own = matrix.entries(), other = imported.data()] WS_KERNEL(Count k) {
                             const Index e = source[area == 1 ? k : k / area];
                             const Scalar* block = e < own ? a.block(e) : other + Count{e - own} * area;
                             if (area == 1) return conj(*block);
                             const auto within = static_cast<int>(k % area);
                             return conj(block[within % a.height * a.width + within / a.height]);
                           })};
}

Pattern block_pattern(Queue& queue, const Pattern& pattern, int size) {
  const HaloPointer halo = halo_of_nodes(queue, pattern.halo, size);
  Pattern result{pattern.rows / size, halo ? halo->size() : pattern.columns / size, size, size, {}, {}, halo};
  unite_columns(queue, result, {lanes_for(pattern.mean_length())}, pattern.mean_length() / size,
                [=, a = pattern.pattern_view(), unknowns = pattern.numbering(),
                 nodes = result.numbering()] WS_KERNEL(Index node, const Team& team, const ColumnSet& set) {
                  for (Index e = a.begin(node * size) + team.lane; e < a.begin((node + 1) * size);
                       e += team.size)
                    set.insert(nodes.local(unknowns.global(a.indices[e]) / size));
                });
  return result;
}

Csr group_in_blocks(Queue& queue, const Csr& matrix, const Pattern& blocks) {
  Csr result = on_pattern(queue, blocks);
  for_each(queue, result.values.size(),
           [values = result.values.data()] WS_KERNEL(Count k) { values[k] = 0; });
  for_each_team(queue, matrix.rows, matrix.row_team(),
                [a = matrix.view(), b = result.view(), size = blocks.height, unknowns = matrix.numbering(),
                 nodes = blocks.numbering()] WS_KERNEL(Index i, const Team& team) {
                  for (Index e = a.begin(i) + team.lane; e < a.end(i); e += team.size) {
                    const Index j = unknowns.global(a.indices[e]);
                    b.block(b.find(i / size, nodes.local(j / size)))[i % size * size + j % size] =
                        a.values[e];
                  }
                });
  return result;
}

}  // namespace warmsolve::solvers::WS_FIELD
