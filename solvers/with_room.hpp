#pragma once

#include <functional>

#include "solvers/error.hpp"

namespace warmsolve::solvers {

/// Repeats an action that runs out of memory for as long as `make_room`, which may be empty, frees some.
template <class Action>
auto with_room(const std::function<bool()>& make_room, Action action) {
  while (true) {
    try {
      return action();
    } catch (const Error& error) {
      if (error.fault() != Fault::out_of_memory || !make_room || !make_room()) throw;
    }
  }
}

}  // namespace warmsolve::solvers
