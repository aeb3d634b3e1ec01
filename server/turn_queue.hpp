#pragma once

#include <condition_variable>
#include <mutex>
#include <stop_token>
#include <vector>

namespace warmsolve::server {

/// Lets threads through one at a time, in the order of their arrival.
class TurnQueue {
 public:
  /// Waits for the turn, or for a stop request, and holds its place until it is destroyed.
  class Turn {
   public:
    Turn(TurnQueue& queue, const std::stop_token& stop) : queue_(queue) {
      std::unique_lock lock(queue_.mutex_);
      queue_.line_.push_back(this);
      granted_ = queue_.moved_.wait(lock, stop, [this] { return queue_.line_.front() == this; });
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() {
      const std::lock_guard lock(queue_.mutex_);
      std::erase(queue_.line_, this);
      queue_.moved_.notify_all();
    }

    [[nodiscard]] bool granted() const { return granted_; }

   private:
    TurnQueue& queue_;
    bool granted_ = false;
  };

 private:
  std::mutex mutex_;  ///< Guards the line.
  std::vector<const Turn*> line_;
  std::condition_variable_any moved_;
};

}  // namespace warmsolve::server
