#include "solvers/device/loop.hpp"

#include <algorithm>

namespace warmsolve::solvers::cpu {

struct Loop::Recording {};

Loop::Loop(Queue& queue, std::vector<const int*> halts, std::function<void(int)> body, int /*usual_turns*/)
    : queue_(queue), halts_(std::move(halts)), body_(std::move(body)) {}

Loop::~Loop() = default;

void Loop::run() {
  while (std::ranges::any_of(halts_, [](const int* halt) { return *halt == 0; })) turn();
}

}  // namespace warmsolve::solvers::cpu
