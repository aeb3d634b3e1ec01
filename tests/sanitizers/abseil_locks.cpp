// Shows ThreadSanitizer the locks inside an uninstrumented gRPC, which are Abseil's and built on futexes.
// Without this, every hand-over between gRPC's threads looks like a race, and suppressing those by their
// stacks would also hide the races in our handlers, which gRPC calls.
//
// Each function takes the place of Abseil's, for the whole process, and calls it.

#include <absl/synchronization/mutex.h>
#include <dlfcn.h>
#include <sanitizer/tsan_interface.h>

namespace {

/// Abseil's definition of the function that calls this. Its mangled name differs between releases.
template <class Function>
[[gnu::noinline]] Function* original() {
  Dl_info caller{};
  dladdr(__builtin_return_address(0), &caller);
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, caller.dli_sname));
}

/// A mutex is given up for this object's life.
struct Released {
  explicit Released(absl::Mutex* given_up) : mutex(given_up) { __tsan_release(mutex); }
  ~Released() { __tsan_acquire(mutex); }

  absl::Mutex* mutex;
};

}  // namespace

void absl::Mutex::Lock() {
  static auto* const lock = original<void(Mutex*)>();
  lock(this);
  __tsan_acquire(this);
}

bool absl::Mutex::TryLock() {
  static auto* const try_lock = original<bool(Mutex*)>();
  const bool locked = try_lock(this);
  if (locked) __tsan_acquire(this);
  return locked;
}

void absl::Mutex::Unlock() {
  static auto* const unlock = original<void(Mutex*)>();
  __tsan_release(this);
  unlock(this);
}

void absl::CondVar::Wait(Mutex* mutex) {
  static auto* const wait = original<void(CondVar*, Mutex*)>();
  const Released released(mutex);
  wait(this, mutex);
}

bool absl::CondVar::WaitWithTimeout(Mutex* mutex, Duration timeout) {
  static auto* const wait = original<bool(CondVar*, Mutex*, Duration)>();
  const Released released(mutex);
  return wait(this, mutex, timeout);
}

bool absl::CondVar::WaitWithDeadline(Mutex* mutex, Time deadline) {
  static auto* const wait = original<bool(CondVar*, Mutex*, Time)>();
  const Released released(mutex);
  return wait(this, mutex, deadline);
}
