#include "solvers/device/loop.hpp"

namespace warmsolve::solvers::cpu {

struct Loop::Recording {};

Loop::Loop(Queue& queue, const int* halt, std::function<void()> body, int /*usual_turns*/)
    : queue_(queue), halt_(halt), body_(std::move(body)) {}

Loop::~Loop() = default;

void Loop::run() {
  const Gate gate(queue_, halt_);
  while (*halt_ == 0) body_();
}

}  // namespace warmsolve::solvers::cpu
