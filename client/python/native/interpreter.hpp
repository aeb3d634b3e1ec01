#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <utility>

// What a blocking call owes the interpreter: the GIL, Ctrl-C, forks and the exit. Callers hold the GIL.
namespace warmsolve::python {

class ForkError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// gRPC's threads do not survive a fork and its descriptors are shared, so from now on every call in a forked
/// child throws ForkError.
void forbid_forked_children();

void without_gil(const std::function<void()>& work);

/// For the callback of a call that has released the GIL: takes it, and calls `function` with the tuple that
/// `arguments` makes.
void call_back(nanobind::handle function, const std::function<nanobind::tuple()>& arguments);

/// Runs `work` without the GIL. On the main thread, SIGINT requests a stop, and what Python's handler then
/// raises is thrown. If it raises nothing, `repeatable` work starts again.
void run_cancellable(bool repeatable, const std::function<void(std::stop_token)>& work);

/// For work that cannot be cancelled: runs it on a thread of its own, and leaves it there if a signal's
/// handler raises or `patience` runs out. So `work` must own all that it uses, and no Python object.
void run_abandonable(std::function<void()> work, std::optional<std::chrono::duration<double>> patience = {});

template <typename Work>
auto abandonable(Work work) {
  const auto result = std::make_shared<std::optional<decltype(work())>>();
  run_abandonable([result, work = std::move(work)] { result->emplace(work()); });
  return std::move(**result);
}

/// Runs `destroy` without the GIL, or never in a forked child or an interpreter that is exiting. The daemon
/// frees a client's memory when its process ends.
void destroy_or_leak(const std::function<void()>& destroy) noexcept;

/// Owns an object whose destructor may talk to the daemon.
template <typename T>
class Held {
 public:
  explicit Held(T value) : value_(new T(std::move(value))) {}
  Held(Held&& other) noexcept : value_(std::exchange(other.value_, nullptr)) {}
  Held& operator=(Held&&) = delete;
  ~Held() {
    if (value_ != nullptr) destroy_or_leak([this] { delete value_; });
  }

  const T& operator*() const { return *value_; }
  const T* operator->() const { return value_; }

 private:
  T* value_;
};

}  // namespace warmsolve::python
