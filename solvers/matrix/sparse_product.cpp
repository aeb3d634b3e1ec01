#include "solvers/matrix/sparse_product.hpp"

#include <array>
#include <cmath>

#include "solvers/matrix/column_union.hpp"

namespace warmsolve::solvers::WS_FIELD {
namespace {

/// Adds the given columns of the product of two blocks, height x inner and inner x width, to a third.
template <int kHeight, int kInner>
WS_KERNEL void add_block_product(const Scalar* left, const Scalar* right, Scalar* sum, int height, int inner,
                                 int width, int first_column, int columns) {
  for (int column = first_column; column < first_column + columns; ++column) {
    // All the loads come before the first store, so that they overlap.
    std::array<Scalar, kHeight> sums{};
    for (int row = 0; row < kHeight; ++row) {
      if (row < height) sums[row] = sum[row * width + column];
    }
    for (int k = 0; k < kInner && k < inner; ++k) {
      const Scalar value = right[k * width + column];
      for (int row = 0; row < kHeight; ++row) {
        if (row < height) sums[row] += left[row * inner + k] * value;
      }
    }
    for (int row = 0; row < kHeight; ++row) {
      if (row < height) sum[row * width + column] = sums[row];
    }
  }
}

/// What kernels capture of a ProductPlan's pieces. The first piece of each row comes before all the spare
/// ones.
struct Pieces {
  const Index* spare_pieces;
  const Index* spare_entries;
  Scalar* spare_values;

  struct Piece {
    Index row;
    Index number;
    Index count;  ///< Of the row's pieces.
  };

  [[nodiscard]] WS_KERNEL Piece find(Index rows, Index item) const {
    if (spare_pieces == nullptr) return {item, 0, 1};
    const Index row = item < rows ? item : lower_bound(spare_pieces, 0, rows, item - rows + 1) - 1;
    return {row, item < rows ? 0 : item - rows - spare_pieces[row] + 1,
            spare_pieces[row + 1] - spare_pieces[row] + 1};
  }

  /// Where a piece of a row of c is summed.
  [[nodiscard]] WS_KERNEL Scalar* sums(const CsrView& c, Index row, Index number) const {
    if (number == 0) return c.block(c.begin(row));
    return spare_values + (spare_entries[row] + Count{number - 1} * c.length(row)) * (c.height * c.width);
  }
};

/// The place of each of a row's columns. A GPU searches for it. A CPU would mispredict a search's branches,
/// so there a table answers, unless two columns share a slot.
class Places {
 public:
  WS_KERNEL Places(const Index* columns, Index length) : columns_(columns), length_(length) {
    if constexpr (!kOnGpu) {
      for (Index place = 0; place < length; ++place) table_[slot_of(columns[place])] = place;
    }
  }

  /// The row must have this column.
  [[nodiscard]] WS_KERNEL Index of(Index column) const {
    if constexpr (!kOnGpu) {
      if (const Index place = table_[slot_of(column)]; columns_[place] == column) return place;
    }
    return lower_bound(columns_, 0, length_, column);
  }

 private:
  static constexpr int kSlotBits = kOnGpu ? 1 : 13;

  WS_KERNEL static std::uint32_t slot_of(Index column) {
    return static_cast<std::uint32_t>(column) * 0x9e3779b1U >> (32 - kSlotBits);
  }

  const Index* columns_;
  Index length_;
  std::array<Index, 1 << kSlotBits> table_;  ///< Only the columns' slots are set.
};

TeamShape product_team(const Queue& queue, const Pattern& a, const Pattern& b) {
  const double busy_lanes = b.mean_length() * b.width;
  return {lanes_for(busy_lanes, a.rows * busy_lanes < static_cast<double>(queue.width()) ? 256 : 32)};
}

/// The tasks of multiply_values() whose rows of the result are long, as their rows of b then may be.
Buffer<Index> giant_tasks(Queue& queue, const Pattern& result, Pieces pieces, Index spare) {
  if (!result.has_long_rows()) return {};
  return places_where(queue, Count{result.rows} + spare,
                      [=, c = result.pattern_view()] WS_KERNEL(Index task) -> bool {
                        return c.length(pieces.find(c.rows, task).row) > kLongRow;
                      });
}

/// A team takes a's entries one after another. Its lanes share the matching row of b, whose columns are
/// distinct, so no two of them add to the same value. The template's sizes are those of a's blocks, or
/// kMaxBlockSize for any.
template <int kHeight, int kInner>
void multiply_values(Queue& queue, const Csr& left, const Csr& right, const Csr& result, Pieces pieces,
                     Index spare) {
  const Buffer<Index> giants = giant_tasks(queue, result, pieces, spare);
  const TeamShape shape{product_team(queue, left, right).lanes, 0, giants.data(),
                        static_cast<Index>(giants.size())};
  for_each_team(
      queue, Count{left.rows} + spare, shape,
      [pieces, a = left.view(), b = right.view(), c = result.view()] WS_KERNEL(Index task, const Team& team) {
        const int height = kHeight < kMaxBlockSize ? kHeight : a.height;
        const int inner = kInner < kMaxBlockSize ? kInner : a.width;
        const int width = kHeight == 1 ? 1 : b.width;
        // On a GPU each column of a block has its own lane.
        const int parts = Team::kWarpSize > 1 ? width : 1;
        const auto [i, number, count] = pieces.find(a.rows, task);
        const Index* columns = c.indices + c.begin(i);
        const Index length = c.length(i);
        const Places places(columns, length);
        Scalar* sums = pieces.sums(c, i, number);
        for (Count k = team.lane; k < Count{length} * height * width; k += team.size) sums[k] = 0;
        const Index share = count == 1 ? a.length(i) : divide_up(a.length(i), count);
        const Index last = a.begin(i) + std::min(a.length(i), (number + 1) * share);
        for (Count e = a.begin(i) + number * share; e < last; ++e) {
          const Index first = b.begin(a.indices[e]);
          const Index items = b.length(a.indices[e]) * parts;
          team.sync();
          for (Index item = team.lane; item < items; item += team.size) {
            const Count f = first + item / parts;
            const Count entry = places.of(b.indices[f]);
            add_block_product<kHeight, kInner>(a.values + e * height * inner, b.values + f * inner * width,
                                               sums + entry * height * width, height, inner, width,
                                               item % parts, Team::kWarpSize > 1 ? 1 : width);
          }
        }
      });
}

void add_spare_pieces(Queue& queue, const Csr& result, Pieces pieces, Index spare) {
  for_each_team(queue, spare, {result.hubs.empty() ? 256 : kMostLanes},
                [=, c = result.view()] WS_KERNEL(Index task, const Team& team) {
                  const auto [i, number, count] = pieces.find(c.rows, c.rows + task);
                  if (number != 1) return;
                  const Count size = Count{c.length(i)} * c.height * c.width;
                  Scalar* sums = pieces.sums(c, i, 0);
                  const Scalar* others = pieces.sums(c, i, 1);
                  for (Count k = team.lane; k < size; k += team.size) {
                    Scalar value = sums[k];
                    for (Index other = 0; other + 1 < count; ++other) value += others[other * size + k];
                    sums[k] = value;
                  }
                });
}

/// A row is cut if it has this many pieces' entries: fewer would not repay the planning.
constexpr Index kFewestPieces = 3;

/// The steps that each team takes anyway while the device works through a; or a few, if a does not fill it.
Index piece_length(const Queue& queue, const Pattern& a, const Pattern& b) {
  const Count steps =
      Count{a.entries()} * product_team(queue, a, b).lanes / std::max<Count>(queue.width(), 4096);
  return static_cast<Index>(std::clamp<Count>(steps, 48, 1 << 28));
}

/// The rows that are long enough to be cut hold `long_entries` entries.
void cut_long_rows(Queue& queue, const Pattern& left, Index piece, double long_entries, ProductPlan& plan) {
  const CsrView c = plan.pattern.pattern_view();
  // Bounds the spare entries by a multiple of the left matrix's, and so that they can be counted.
  // A GPU has the lanes to use all of that on a few rows.
  const auto room = static_cast<Count>(std::min<double>(8.0 * left.entries(), kMaxEntries) /
                                       (kOnGpu ? long_entries : left.entries()));
  plan.spare_pieces = offsets_of(queue, left.rows, [=, a = left.pattern_view()] WS_KERNEL(Index i) -> Index {
    if (a.length(i) < kFewestPieces * piece) return 0;
    const Count affordable = room * a.length(i) / std::max(c.length(i), 1);
    return static_cast<Index>(std::min<Count>(std::min(a.length(i) / piece, 256) - 1, affordable));
  });
  plan.spare_entries =
      offsets_of(queue, left.rows, [=, first = plan.spare_pieces.starts.data()] WS_KERNEL(Index i) {
        return (first[i + 1] - first[i]) * c.length(i);
      });
}

/// Inserts the columns of a row of a b.
struct ProductColumns {
  CsrView a;
  CsrView b;
  bool b_has_long_rows;

  WS_KERNEL void operator()(Index i, const Team& team, const ColumnSet& set) const {
    // The whole team then takes each longer row in turn.
    const Index longest_for_a_lane = b_has_long_rows ? std::max(128, int{team.size}) : Index{kMaxEntries};
    for (Index e = a.begin(i) + team.lane; e < a.end(i) && !set.overflowed(); e += team.size) {
      const Index k = a.indices[e];
      if (b.length(k) > longest_for_a_lane) continue;
      for (Index f = b.begin(k), end = b.end(k); f < end; ++f) set.insert(b.indices[f]);
    }
    if (!b_has_long_rows) return;
    for (Count first = a.begin(i); first < a.end(i);) {
      const bool is_long =
          first + team.lane < a.end(i) && b.length(a.indices[first + team.lane]) > longest_for_a_lane;
      const int lane = team.combine<Smallest>(set.overflowed() ? -1 : is_long ? team.lane : team.size);
      if (lane < 0) return;
      first += lane;
      if (lane == team.size) continue;
      const Index k = a.indices[first++];
      for (Index f = b.begin(k) + team.lane; f < b.end(k) && !set.overflowed(); f += team.size)
        set.insert(b.indices[f]);
    }
  }
};

/// Scalar problems and 3-D elasticity have their own instances.
auto values_kernel(const Csr& a, const Csr& b) {
  if (a.height * a.width * b.width == 1) return multiply_values<1, 1>;
#ifndef WS_COMPLEX
  if (a.height == 3 && a.width == 3) return multiply_values<3, 3>;
  if (a.height == 6 && a.width == 3) return multiply_values<6, 3>;
  if (a.height == 6 && a.width == 6) return multiply_values<6, 6>;
#endif
  return multiply_values<kMaxBlockSize, kMaxBlockSize>;
}

}  // namespace

std::optional<ProductPlan> plan_product(Queue& queue, const Pattern& a, const Pattern& own_b,
                                        double most_terms) {
  GhostRows ghost_rows = plan_ghost_rows(queue, a.halo, own_b);
  const Pattern b = a.halo ? followed_by(queue, own_b, ghost_rows.pattern) : own_b;
  const CsrView left = a.pattern_view();
  const CsrView right = b.pattern_view();
  const Index piece = piece_length(queue, a, b);
  const auto terms_and_long_entries = total_here<Sums<2>>(
      queue, std::max(a.entries(), a.rows), [=, entries = a.entries()] WS_KERNEL(Index k) {
        return Sums<2>{k < entries ? static_cast<double>(right.length(left.indices[k])) : 0,
                       k < left.rows && left.length(k) >= kFewestPieces * piece ? left.length(k) : 0.0};
      });
  if (over_ranks(queue, terms_and_long_entries)[0] > most_terms) return std::nullopt;

  ProductPlan plan{
      Pattern{a.rows, b.columns, a.height, b.width, {}, {}, b.halo}, {}, {}, std::move(ghost_rows)};
  // On a mesh, neighbouring rows of b share most of their columns.
  const double expected_length = b.mean_length() * std::cbrt(a.mean_length());
  const int lanes = lanes_for(a.mean_length(), a.entries() < 4 * queue.width() ? 256 : 32);
  unite_columns(queue, plan.pattern, a.team_of(lanes), expected_length,
                ProductColumns{left, right, b.has_long_rows()});
  if (terms_and_long_entries[1] > 0) cut_long_rows(queue, a, piece, terms_and_long_entries[1], plan);
  return plan;
}

Csr product(Queue& queue, const Csr& a, const Csr& own_b, const ProductPlan& plan) {
  const Csr whole = a.halo ? followed_by(queue, own_b, plan.ghost_rows.fetch(queue, own_b)) : Csr{};
  const Csr& b = a.halo ? whole : own_b;
  Csr result = on_pattern(queue, plan.pattern);
  const Buffer<Scalar> spare_values(queue, Count{plan.spare_entries.total} * result.height * result.width);
  const Pieces pieces{plan.spare_pieces.starts.data(), plan.spare_entries.starts.data(), spare_values.data()};
  const Index spare = plan.spare_pieces.total;
  values_kernel(a, b)(queue, a, b, result, pieces, spare);
  if (spare > 0) add_spare_pieces(queue, result, pieces, spare);
  return result;
}

}  // namespace warmsolve::solvers::WS_FIELD
