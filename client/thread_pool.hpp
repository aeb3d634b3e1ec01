#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

namespace warmsolve::detail {

/// Threads that are started when first needed, and then kept. Thread-safe.
class ThreadPool {
 public:
  /// A thread without work polls for `spin` before it sleeps.
  ThreadPool(std::size_t most_threads, std::chrono::microseconds spin);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  /// Waits for the tasks. One of them may be the caller.
  ~ThreadPool();

  /// Tasks start in order, and must not throw.
  void post(std::function<void()> task);

  /// Calls `work` for 0 to `count` - 1, on this thread and on any that come to its help in time. Throws the
  /// first exception, once all calls have ended.
  void for_each(std::size_t count, const std::function<void(std::size_t)>& work);

 private:
  struct Tasks;

  std::size_t most_threads_;
  std::shared_ptr<Tasks> tasks_;
  std::vector<std::thread> threads_;  ///< Guarded by the tasks' mutex.
};

}  // namespace warmsolve::detail
