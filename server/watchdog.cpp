#include "server/watchdog.hpp"

#include <chrono>
#include <utility>

namespace warmsolve::server {
namespace {

constexpr std::chrono::milliseconds kRound(10);
constexpr int kIdleRounds = 500;

}  // namespace

Watchdog::Watch::Watch(Watchdog& watchdog, std::function<bool()> abandoned)
    : watchdog_(watchdog), abandoned_(std::move(abandoned)) {
  const std::lock_guard lock(watchdog_.mutex_);
  watchdog_.watches_.push_back(this);
  if (std::exchange(watchdog_.rounds_left_, kIdleRounds) == 0) watchdog_.wake_.notify_one();
}

Watchdog::Watch::~Watch() {
  const std::lock_guard lock(watchdog_.mutex_);
  std::erase(watchdog_.watches_, this);
}

void Watchdog::patrol(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (wake_.wait(lock, stop, [this] { return rounds_left_ > 0; }) && !stop.stop_requested()) {
    lock.unlock();
    std::this_thread::sleep_for(kRound);
    lock.lock();
    if (watches_.empty()) --rounds_left_;
    for (Watch* watch : watches_) {
      if (watch->abandoned_()) watch->source_.request_stop();
    }
  }
}

}  // namespace warmsolve::server
