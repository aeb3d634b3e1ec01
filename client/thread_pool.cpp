#include "client/thread_pool.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <system_error>
#include <utility>

namespace warmsolve::detail {
namespace {

template <typename Condition>
void spin_until(std::chrono::microseconds time, Condition condition) {
  const auto end = std::chrono::steady_clock::now() + time;
  while (!condition() && std::chrono::steady_clock::now() < end) std::this_thread::yield();
}

/// One for_each(). A helper that comes too late finds nothing to claim, and never touches `work`.
struct Loop {
  Loop(std::size_t calls, const std::function<void(std::size_t)>& body) : count(calls), work(body) {}

  void help() {
    for (std::size_t k = next++; k < count; k = next++) {
      try {
        work(k);
      } catch (...) {
        const std::lock_guard lock(mutex);
        if (!error) error = std::current_exception();
      }
      if (++ended < count) continue;
      const std::lock_guard lock(mutex);
      all_ended.notify_one();
    }
  }

  std::size_t count;
  const std::function<void(std::size_t)>& work;
  std::atomic<std::size_t> next = 0;
  std::atomic<std::size_t> ended = 0;
  std::mutex mutex;  ///< Guards `error`.
  std::exception_ptr error;
  std::condition_variable all_ended;
};

}  // namespace

struct ThreadPool::Tasks {
  explicit Tasks(std::chrono::microseconds spin_time) : spin(spin_time) {}

  /// Empty once the pool is closing and there are no more.
  std::function<void()> take() {
    std::unique_lock lock(mutex);
    ++idle_threads;
    if (waiting.empty()) {
      lock.unlock();
      spin_until(spin, [this] { return any_waiting.load(); });
      lock.lock();
    }
    changed.wait(lock, [this] { return closing || !waiting.empty(); });
    --idle_threads;
    if (waiting.empty()) return {};
    std::function<void()> task = std::move(waiting.front());
    waiting.pop_front();
    any_waiting = !waiting.empty();
    return task;
  }

  std::chrono::microseconds spin;
  std::atomic<bool> any_waiting = false;
  std::mutex mutex;  ///< Guards what follows.
  std::deque<std::function<void()>> waiting;
  std::size_t idle_threads = 0;
  bool closing = false;
  std::condition_variable changed;
};

ThreadPool::ThreadPool(std::size_t most_threads, std::chrono::microseconds spin)
    : most_threads_(most_threads), tasks_(std::make_shared<Tasks>(spin)) {}

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(tasks_->mutex);
    tasks_->closing = true;
  }
  tasks_->changed.notify_all();
  for (std::thread& thread : threads_) {
    if (thread.get_id() == std::this_thread::get_id()) {
      thread.detach();
    } else {
      thread.join();
    }
  }
}

void ThreadPool::post(std::function<void()> task) {
  std::unique_lock lock(tasks_->mutex);
  if (tasks_->waiting.size() >= tasks_->idle_threads && threads_.size() < most_threads_) {
    try {
      threads_.emplace_back([tasks = tasks_] {
        while (const auto next = tasks->take()) next();
      });
    } catch (const std::system_error&) {
      if (threads_.empty()) throw;
    }
  }
  tasks_->waiting.push_back(std::move(task));
  tasks_->any_waiting = true;
  lock.unlock();
  tasks_->changed.notify_one();
}

void ThreadPool::for_each(std::size_t count, const std::function<void(std::size_t)>& work) {
  if (count == 1) return work(0);
  const auto loop = std::make_shared<Loop>(count, work);
  try {
    for (std::size_t k = 1; k < std::min(count, most_threads_ + 1); ++k) post([loop] { loop->help(); });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): this thread can do it all.
  }
  loop->help();
  const auto all_ended = [&] { return loop->ended == count; };
  spin_until(tasks_->spin, all_ended);
  std::unique_lock lock(loop->mutex);
  loop->all_ended.wait(lock, all_ended);
  if (loop->error) std::rethrow_exception(std::exchange(loop->error, nullptr));
}

}  // namespace warmsolve::detail
