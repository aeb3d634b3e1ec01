#include <cmath>

#include "solvers/device/groups.hpp"
#include "solvers/matrix/nullspace.hpp"

namespace warmsolve::solvers::WS_FIELD {
namespace {

/// Halves the path as it goes. Parents only fall, so racing threads still agree on each part's least row.
WS_KERNEL Index find_root(Index* parent, Index i) {
  for (Index above = atomic_load(parent + i); above != i; above = atomic_load(parent + i)) {
    const Index further = atomic_load(parent + above);
    if (further != above) atomic_min(parent + i, further);
    i = further;
  }
  return i;
}

WS_KERNEL void unite(Index* parent, Index i, Index j) {
  while (true) {
    i = find_root(parent, i);
    j = find_root(parent, j);
    if (i == j) return;
    const Index high = std::max(i, j);
    j = std::min(i, j);
    i = atomic_min(parent + high, j);
    if (i == high) return;
  }
}

/// Each row's connected part, named by its least row. Fixed rows connect to nothing.
Buffer<Index> connected_parts(Queue& queue, const Csr& matrix, const Analysis& analysis) {
  const std::uint8_t* fixed = analysis.fixed.data();
  const bool mirrored = analysis.info.hermitian || analysis.info.symmetric;
  const CsrView a = matrix.view();
  const auto parents = tabulate<Index>(queue, a.rows, [=] WS_KERNEL(Index i) {
    for (Index e = a.begin(i); e < a.end(i) && a.indices[e] < i; ++e) {
      if (a.values[e] != 0 && !fixed[a.indices[e]]) return a.indices[e];
    }
    return i;
  });
  Index* parent = parents.data();
  // Flat trees first, so that most links find their ends united by two reads.
  for_each(queue, a.rows, [=] WS_KERNEL(Index i) { atomic_min(parent + i, find_root(parent, i)); });
  for_each_team(queue, a.rows, matrix.row_team(), [=] WS_KERNEL(Index i, const Team& team) {
    for (Index e = a.begin(i) + team.lane; e < a.end(i) && (!mirrored || a.indices[e] < i); e += team.size) {
      const Index j = a.indices[e];
      if (atomic_load(parent + i) != atomic_load(parent + j) && a.values[e] != 0 && !fixed[j])
        unite(parent, i, j);
    }
  });
  return tabulate<Index>(queue, a.rows, [=] WS_KERNEL(Index i) { return find_root(parent, i); });
}

/// Each row's |sum| over the sum of its sizes, fixed columns aside; 1 for a fixed row.
Buffer<double> row_defects(Queue& queue, const Csr& matrix, const std::uint8_t* fixed) {
  Buffer<double> defects(queue, matrix.rows);
  for_each_team(queue, matrix.rows, matrix.row_team(),
                [=, a = matrix.view(), defect = defects.data()] WS_KERNEL(Index i, const Team& team) {
                  Scalar row_sum = 0;
                  double size = 0;
                  for (Index e = a.begin(i) + team.lane; e < a.end(i); e += team.size) {
                    if (fixed[a.indices[e]]) continue;
                    row_sum += a.values[e];
                    size += magnitude(a.values[e]);
                  }
                  row_sum = team.combine<Add>(row_sum);
                  size = team.combine<Add>(size);
                  if (team.lane == 0) defect[i] = fixed[i] ? 1 : (size == 0 ? 0 : magnitude(row_sum) / size);
                });
  return defects;
}

/// Parts are summed in chunks, so that one huge part and a million small ones are both quick.
class Constants final : public Nullspace {
 public:
  static constexpr Index kChunk = 1024;

  /// `part` is each row's singular part, or negative.
  Constants(Queue& queue, Buffer<Index> part, Index parts, double defect)
      : queue_(queue),
        defect_(defect),
        part_(std::move(part)),
        rows_(sort_into_groups(queue, part_.data(), static_cast<Index>(part_.size()), parts)),
        first_chunks_(count_chunks(queue, rows_)),
        chunk_sums_(queue, first_chunks_.total),
        means_(queue, parts) {}

  static Offsets count_chunks(Queue& queue, const Groups& rows) {
    return offsets_of(queue, rows.offsets.size() - 1, [offsets = rows.offsets.data()] WS_KERNEL(Index p) {
      return (offsets[p + 1] - offsets[p] + kChunk - 1) / kChunk;
    });
  }

  void remove_from(Scalar* x) override { project_out(x); }
  void remove_from(Narrow* x) override { project_out(x); }

  template <class Work>
  void project_out(Work* x) {
    const auto n = static_cast<double>(part_.size());
    const Event event(queue_, "MatNullSpaceRemove",
                      {kRealFlops * 2 * n, n * (3 * sizeof(Work) + 2 * sizeof(Index))});
    const auto parts = static_cast<Index>(means_.size());
    const Index* offsets = rows_.offsets.data();
    const Index* first_chunk = first_chunks_.starts.data();
    Scalar* chunk_sums = chunk_sums_.data();
    Scalar* means = means_.data();
    for_each_team(queue_, chunk_sums_.size(), {32},
                  [=, rows = rows_.members.data()] WS_KERNEL(Index c, const Team& team) {
                    const Index p = lower_bound(first_chunk, 0, parts, c + 1) - 1;
                    const Index begin = offsets[p] + (c - first_chunk[p]) * kChunk;
                    const Index end = std::min(offsets[p + 1], begin + kChunk);
                    Scalar subtotal = 0;
                    for (Index k = begin + team.lane; k < end; k += team.size) subtotal += x[rows[k]];
                    subtotal = team.combine<Add>(subtotal);
                    if (team.lane == 0) chunk_sums[c] = subtotal;
                  });
    for_each_team(queue_, parts, {32}, [=] WS_KERNEL(Index p, const Team& team) {
      Scalar subtotal = 0;
      for (Index c = first_chunk[p] + team.lane; c < first_chunk[p + 1]; c += team.size)
        subtotal += chunk_sums[c];
      subtotal = team.combine<Add>(subtotal);
      if (team.lane == 0) means[p] = subtotal / (offsets[p + 1] - offsets[p]);
    });
    for_each(queue_, part_.size(), [=, part = part_.data()] WS_KERNEL(Index i) {
      if (part[i] >= 0) x[i] -= means[part[i]];
    });
  }

  double removed_norm() override {
    return root(total<Squares>(
        queue_, means_.size(), [means = means_.data(), offsets = rows_.offsets.data()] WS_KERNEL(Index p) {
          return square(means[p] * std::sqrt(static_cast<double>(offsets[p + 1] - offsets[p])));
        }));
  }

  [[nodiscard]] double defect() const override { return defect_; }

  [[nodiscard]] double fingerprint() const override {
    return 1 + sum(queue_, part_.size(), [part = part_.data()] WS_KERNEL(Index i) {
             return part[i] < 0 ? 0 : 1 + scramble(scramble(i) ^ part[i]) % 65521;
           });
  }

 private:
  Queue& queue_;
  double defect_;
  Buffer<Index> part_;
  Groups rows_;
  Offsets first_chunks_;
  Buffer<Scalar> chunk_sums_;
  Buffer<Scalar> means_;
};

}  // namespace

std::unique_ptr<Nullspace> find_constant_nullspace(Queue& queue, const Csr& matrix, const Analysis& analysis,
                                                   double tolerance, SharedBuffer<Index>& parts) {
  const Index n = matrix.rows;
  const auto defects = row_defects(queue, matrix, analysis.fixed.data());
  const double* defect = defects.data();
  if (!find_first(queue, n, [=] WS_KERNEL(Index i) { return defect[i] <= tolerance; })) return nullptr;

  if (parts.empty()) parts = connected_parts(queue, matrix, analysis);
  const Index* root_of = parts.data();
  const auto singular_roots = tabulate<Index>(queue, n, [=] WS_KERNEL(Index i) { return root_of[i] == i; });
  Index* singular = singular_roots.data();
  for_each(queue, n, [=] WS_KERNEL(Index i) {
    if (defect[i] > tolerance && atomic_load(singular + root_of[i]) != 0)
      atomic_store(singular + root_of[i], 0);
  });
  const auto numbers = offsets_of(queue, n, [=] WS_KERNEL(Index i) { return singular[i]; });
  if (numbers.total == 0) return nullptr;
  auto part = tabulate<Index>(queue, n, [=, number = numbers.starts.data()] WS_KERNEL(Index i) {
    return singular[root_of[i]] ? number[root_of[i]] : -1;
  });
  const auto worst = total<Maxima<1>>(
      queue, n, [=] WS_KERNEL(Index i) { return Maxima<1>{singular[root_of[i]] ? defect[i] : 0}; });
  return std::make_unique<Constants>(queue, std::move(part), numbers.total, worst[0]);
}

}  // namespace warmsolve::solvers::WS_FIELD
