#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "solvers/device/fault_hook.hpp"
#include "solvers/device/hardware.hpp"
#include "solvers/device/speeds.hpp"

namespace warmsolve::solvers {
class Communicator;
}

namespace warmsolve::solvers::WS_DEVICE {

class EventLogger;
struct Step;

/// An ordered stream of work on one device, and the account of the memory that it holds. Work may still be
/// running when a call returns, until wait(). One thread at a time may use it.
class Queue {
 public:
  struct Native;
  static constexpr std::size_t kMailboxBytes = 2048;
  static constexpr std::size_t kOutboxBytes = 128;  ///< The mailbox's last.

  /// It allocates from `budget`, a share of the hardware's; or, if that is null, from the whole. Throws
  /// Error.
  explicit Queue(Hardware& hardware, Budget* budget = nullptr);
  ~Queue();

  /// Binds the calling thread to this queue's device. Call it first on each thread.
  void enter() const noexcept { hardware_.enter(); }

  /// Another queue, for another thread. It lasts as long as this one.
  Queue& branch() { return *branches_.emplace_back(std::make_unique<Queue>(hardware_, &budget_)); }

  /// Makes an idle branch another name for this queue, so that what was built on it can be used here.
  void rejoin(Queue& branch) {
    branch.trunk_ = this;
    bytes_ += std::exchange(branch.bytes_, 0);
    peak_bytes_ = std::max(peak_bytes_, bytes_);
  }

  /// Frees the stream of a branch that has rejoined.
  void retire() noexcept;

  /// Throws Error; or, with other ranks, an Interruption.
  [[nodiscard]] void* allocate(std::size_t bytes) try {
    budget_.take(static_cast<Count>(bytes));
    void* memory = try_allocate(bytes);
    if (memory == nullptr) {
      budget_.give_back(static_cast<Count>(bytes));
      throw budget_.exhausted(static_cast<Count>(bytes));
    }
    trunk_->bytes_ += static_cast<Count>(bytes);
    trunk_->peak_bytes_ = std::max(trunk_->peak_bytes_, trunk_->bytes_);
    return memory;
  } catch (const Error& error) {
    if (comm_ != nullptr && error.fault() != Fault::device_failed) interrupt(error);
    throw;
  }

  void release(void* memory, std::size_t bytes) noexcept {
    deallocate(memory);
    budget_.give_back(static_cast<Count>(bytes));
    trunk_->bytes_ -= static_cast<Count>(bytes);
  }

  /// Other queues can take released memory only after this or wait(), so call it before falling idle.
  void hand_back_freed() noexcept;

  [[nodiscard]] Count bytes() const { return trunk_->bytes_; }
  [[nodiscard]] Count peak_bytes() const { return trunk_->peak_bytes_; }

  /// Either side may be host or device memory.
  void copy(void* to, const void* from, std::size_t bytes);
  void wait();

  /// Where the device has an event clock, stop_clock() gives the ms from start_clock() to the latest wait().
  void start_clock();
  [[nodiscard]] std::optional<double> stop_clock();

  /// Host memory that kernels can write: how a few scalars come back without a copy.
  template <class T>
  [[nodiscard]] T* mailbox() const {
    static_assert(sizeof(T) <= kMailboxBytes - kOutboxBytes);
    return static_cast<T*>(trunk_->mailbox_);
  }

  /// Likewise for a total that the host waits for, so that it spoils nothing in the mailbox.
  template <class T>
  [[nodiscard]] T* outbox() const {
    static_assert(sizeof(T) <= kOutboxBytes);
    return reinterpret_cast<T*>(mailbox<std::byte>() + kMailboxBytes - kOutboxBytes);
  }

  /// Waits, then reads the mailbox.
  template <class T>
  [[nodiscard]] T collect() {
    wait();
    return *mailbox<T>();
  }

  /// The number of threads that it takes to fill the device.
  [[nodiscard]] Count width() const { return width_; }
  /// The most shared memory that a block of threads can ask for. A CPU has none.
  [[nodiscard]] Count shared_bytes() const { return shared_bytes_; }
  [[nodiscard]] const int* gate() const { return trunk_->gate_; }
  /// Where kernels are put off to, if they are: see lockstep.hpp.
  [[nodiscard]] std::vector<Step>* steps() const { return trunk_->steps_; }
  /// Null unless events are being logged: see event.hpp.
  [[nodiscard]] EventLogger* logger() const { return trunk_->logger_; }
  void log_with(EventLogger* logger) { trunk_->logger_ = logger; }
  /// Null unless other ranks run the same code: see collective.hpp.
  [[nodiscard]] Communicator* comm() const { return alone_ ? nullptr : comm_; }
  void join(Communicator& comm) { comm_ = &comm; }
  [[nodiscard]] Native& native() const { return *trunk_->native_; }
  [[nodiscard]] Budget& budget() const { return budget_; }
  /// For libraries: a cudaStream_t, or null on the CPU.
  [[nodiscard]] void* stream() const;
  [[nodiscard]] Speeds speeds() const;

 private:
  friend class Alone;
  friend class Gate;
  friend class Lockstep;

  [[noreturn]] static void interrupt(const Error& error);
  void* try_allocate(std::size_t bytes);
  void deallocate(void* memory) noexcept;

  Hardware& hardware_;
  Budget& budget_;
  Queue* trunk_ = this;  ///< The queue that this one has rejoined, if it has.
  std::vector<std::unique_ptr<Queue>> branches_;
  std::unique_ptr<Native> native_;
  void* mailbox_ = nullptr;
  const int* gate_ = nullptr;
  std::vector<Step>* steps_ = nullptr;
  EventLogger* logger_ = nullptr;
  Communicator* comm_ = nullptr;
  bool alone_ = false;
  Count width_ = 1;
  Count shared_bytes_ = 0;
  Count bytes_ = 0;
  Count peak_bytes_ = 0;
};

/// Kernels that are queued while a Gate lives do nothing if the device's `*closed` is set when they start.
class Gate {
 public:
  Gate(Queue& queue, const int* closed) : queue_(queue) { queue_.gate_ = closed; }
  ~Gate() { queue_.gate_ = nullptr; }
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;

 private:
  Queue& queue_;
};

}  // namespace warmsolve::solvers::WS_DEVICE
