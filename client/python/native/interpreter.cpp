#include "client/python/native/interpreter.hpp"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <future>
#include <mutex>
#include <thread>

#include "proto/error.hpp"

namespace warmsolve::python {
namespace {

namespace nb = nanobind;

constexpr std::chrono::milliseconds kSignalPoll(20);

std::atomic<bool> forked = false;
thread_local PyThreadState* released_state = nullptr;

/// An exiting interpreter ends a daemon thread that wants the GIL by unwinding it, which would abort the
/// process at the first destructor or catch-all. Such a thread sleeps here instead.
template <typename Action>
auto outlasting_exit(Action action) {
  try {
    return action();
  } catch (...) {
    for (;;) pause();
  }
}

void release_gil() {
  released_state = PyEval_SaveThread();
}

void take_gil() {
  outlasting_exit([] { PyEval_RestoreThread(released_state); });
}

template <void (*Enter)(), void (*Leave)()>
struct Scope {
  Scope() { Enter(); }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() { Leave(); }
};
using WithoutGil = Scope<release_gil, take_gil>;
using WithGil = Scope<take_gil, release_gil>;

void refuse_if_forked() {
  if (!forked) return;
  throw ForkError(
      "warmsolve cannot be used in a process that was forked after its parent had connected: connect only "
      "after the fork, or use multiprocessing's start method 'spawn' or 'forkserver'");
}

void run_signal_handlers() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

/// Turns SIGINT into a stop request for as long as it lives, and still passes it to Python's handler. So the
/// call can stay on its own thread: handing it to another would add two wake-ups to every solve.
class Interruption {
 public:
  Interruption() {
    thread_local const bool on_main_thread = gettid() == getpid();
    if (!on_main_thread) return;
    Relay& relay = Relay::instance();
    const std::lock_guard lock(relay.mutex);
    if (relay.installed) {  // This call comes from another's callback.
      token_ = relay.source.get_token();
      return;
    }
    sigaction(SIGINT, nullptr, &relay.previous);
    if (relay.previous.sa_handler == SIG_DFL || relay.previous.sa_handler == SIG_IGN) return;
    relay.signalled = false;
    relay.source = {};
    token_ = relay.source.get_token();
    struct sigaction own = relay.previous;
    own.sa_sigaction = Relay::on_signal;
    own.sa_flags |= SA_SIGINFO;
    sigaction(SIGINT, &own, nullptr);
    relay.installed = outermost_ = true;
  }
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

  ~Interruption() {
    if (!outermost_) return;
    Relay& relay = Relay::instance();
    struct sigaction latest {};
    sigaction(SIGINT, &relay.previous, &latest);
    if (latest.sa_sigaction != Relay::on_signal) sigaction(SIGINT, &latest, nullptr);  // A callback set it.
    relay.installed = false;
  }

  [[nodiscard]] const std::stop_token& token() const { return token_; }
  [[nodiscard]] bool is_nested() const { return !outermost_; }

 private:
  /// A signal handler may not request a stop, so it wakes a thread that does.
  struct Relay {
    Relay() {
      sem_init(&wake, 0, 0);
      std::thread([this] {
        for (;;) {
          sem_wait(&wake);
          const std::lock_guard lock(mutex);
          if (signalled.exchange(false)) source.request_stop();
        }
      }).detach();
    }

    static Relay& instance() {
      static auto* const relay = new Relay;  // Its thread outlives the static destructors.
      return *relay;
    }

    static void on_signal(int number, siginfo_t* info, void* context) {
      Relay& relay = instance();
      if ((relay.previous.sa_flags & SA_SIGINFO) != 0) {
        relay.previous.sa_sigaction(number, info, context);
      } else {
        relay.previous.sa_handler(number);
      }
      relay.signalled = true;
      sem_post(&relay.wake);
    }

    bool installed = false;
    struct sigaction previous {};
    std::atomic<bool> signalled = false;
    sem_t wake{};
    std::mutex mutex;  ///< Guards `source`.
    std::stop_source source;
  };

  std::stop_token token_;
  bool outermost_ = false;
};

}  // namespace

void forbid_forked_children() {
  [[maybe_unused]] static const int once = pthread_atfork(nullptr, nullptr, [] { forked = true; });
}

void without_gil(const std::function<void()>& work) {
  refuse_if_forked();
  const WithoutGil released;
  work();
}

void call_back(nb::handle function, const std::function<nb::tuple()>& arguments) {
  const WithGil held;
  const nb::tuple given = arguments();
  const nb::object result =
      nb::steal(outlasting_exit([&] { return PyObject_CallObject(function.ptr(), given.ptr()); }));
  if (!result.is_valid()) throw nb::python_error();
}

void run_cancellable(bool repeatable, const std::function<void(std::stop_token)>& work) {
  refuse_if_forked();
  for (;;) {
    const Interruption interruption;
    run_signal_handlers();  // For a signal that came just before.
    try {
      return without_gil([&] { work(interruption.token()); });
    } catch (const Error& error) {
      if (error.code() != ErrorCode::cancelled || !interruption.token().stop_requested()) throw;
      run_signal_handlers();
      if (!repeatable || interruption.is_nested()) throw;
    }
  }
}

void run_abandonable(std::function<void()> work, std::optional<std::chrono::duration<double>> patience) {
  refuse_if_forked();
  const auto start = std::chrono::steady_clock::now();
  std::packaged_task<void()> task(std::move(work));
  std::future<void> outcome = task.get_future();
  std::thread(std::move(task)).detach();
  for (bool ready = false;;) {
    without_gil([&] { ready = outcome.wait_for(kSignalPoll) == std::future_status::ready; });
    if (ready) return outcome.get();
    run_signal_handlers();
    if (patience && std::chrono::steady_clock::now() - start > *patience)
      throw Error(ErrorCode::deadline_exceeded, "the daemon has not answered in time");
  }
}

void destroy_or_leak(const std::function<void()>& destroy) noexcept {
  if (forked || Py_IsInitialized() == 0) return;
  const WithoutGil released;
  destroy();
}

}  // namespace warmsolve::python
