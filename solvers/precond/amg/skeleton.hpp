#pragma once

#include <deque>

#include "solvers/matrix/packed.hpp"
#include "solvers/precond/amg/coarsening.hpp"
#include "solvers/precond/amg/links.hpp"

namespace warmsolve::solvers::WS_FIELD {

struct LevelSkeleton {
  std::shared_ptr<const CoarseningPlan> coarsening;  ///< Null on the last level.
  Transposition folded;                              ///< Of AP, on a folded level.
  Links links;                                       ///< If the matrix is not Hermitian.
  Slicing matrix;
  Slicing prolongation;
  Slicing restriction;
};

/// The choices and the patterns of a hierarchy. A first set-up fills it in as it goes. A later one finds it
/// complete, and so computes only numbers. Copies share their arrays.
struct Skeleton {
  bool complete = false;
  int fields = 1;
  Pattern blocks;         ///< The finest matrix's, where a node has several unknowns.
  bool relaxing = false;  ///< The mode that was given is wrong, and is relaxed on each level.
  bool needs_full_precision = false;
  std::deque<LevelSkeleton> levels;

  LevelSkeleton& level(std::size_t depth) {
    return depth < levels.size() ? levels[depth] : levels.emplace_back();
  }
  [[nodiscard]] int block_size() const { return blocks.height; }
};

}  // namespace warmsolve::solvers::WS_FIELD
