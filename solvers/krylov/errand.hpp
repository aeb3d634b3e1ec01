#pragma once

#include <atomic>
#include <chrono>
#include <future>
#include <memory>

#include "solvers/krylov/plan.hpp"

namespace warmsolve::solvers::WS_TYPE {

/// The first, long part of a plan's set-up: a preconditioner, or else a factorisation's analysis.
struct Groundwork {
  std::shared_ptr<ReadyPreconditioner> ready;
  std::unique_ptr<Factorization> factors;
};

/// Groundwork that is done on a thread and a queue of its own. Destruction waits for it.
class Errand {
 public:
  /// What work(queue) reads must not change while this lives.
  template <class Action>
  Errand(Queue& trunk, Action work)
      : trunk_(trunk), branch_(trunk.branch()), bell_(filled<int>(trunk, 1, 0)) {
    trunk.wait();
    running_ = std::async(std::launch::async, [this, work] {
      branch_.enter();
      result_ = work(branch_);
      ring();
      branch_.wait();
      if (one_has_left_.exchange(true)) result_ = {};
    });
  }

  Errand(const Errand&) = delete;
  Errand& operator=(const Errand&) = delete;
  ~Errand() {
    join();
    result_ = {};
    if (!lent_stream_) branch_.retire();
  }

  /// In device memory, and set as the work ends, so that a loop on the trunk can pause for it.
  [[nodiscard]] const int* bell() const { return bell_.data(); }

  void ring() {
    once(branch_, [bell = bell_.data()] WS_KERNEL() { *bell = 1; });
  }

  [[nodiscard]] bool is_done() const {
    return running_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }

  /// Waits for the result, or throws what the work threw. At most once, and not after abandon().
  Groundwork take() {
    join();
    running_.get();
    lent_stream_ = result_.factors != nullptr;
    return std::move(result_);
  }

  /// Does not wait, but has the result freed as soon as it is complete.
  void abandon() {
    if (std::exchange(abandoned_, true) || !one_has_left_.exchange(true)) return;
    join();
    result_ = {};
  }
  [[nodiscard]] bool is_abandoned() const { return abandoned_; }

 private:
  void join() {
    if (running_.valid()) running_.wait();
    trunk_.rejoin(branch_);
    if (result_.factors) result_.factors->follow_queue();
  }

  Queue& trunk_;
  Queue& branch_;
  Buffer<int> bell_;
  Groundwork result_;
  bool lent_stream_ = false;
  bool abandoned_ = false;
  std::atomic<bool> one_has_left_ = false;  ///< Of the owner and the thread. The other frees the result.
  std::future<void> running_;
};

}  // namespace warmsolve::solvers::WS_TYPE
